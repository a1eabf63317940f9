#include <unistd.h>

#include <csignal>

#include "base/quiet_thread.hpp"
#include "base/user_file.hpp"
#include "cli/exporter.hpp"
#include "cli/isolation.hpp"
#include "cli/watching.hpp"
#include "report/common.hpp"

namespace keel::cli {
namespace {

constexpr const char* default_address = "127.0.0.1:9747";
constexpr std::chrono::milliseconds shortest_textfile_interval{100};

[[noreturn]] void keep_serving(Exporter& exporter, const std::optional<std::string>& file,
                               std::chrono::nanoseconds interval) {
  for (std::string trouble;;) {
    exporter.work_until(Exporter::Clock::now() + interval);
    if (!file) continue;
    const auto written = write_output(*file, *exporter.page(Exporter::Page::metrics));
    const std::string message = written ? "" : written.error().message;
    if (message != std::exchange(trouble, message)) tell(written ? *file + " is written again" : message);
  }
}

Outcome announce(const Invocation& call, const watch::Watch& watch, const HttpServer* server) {
  const auto url = server != nullptr ? std::optional(server->url()) : std::nullopt;
  if (watch.machine().host()->origin() == host::Origin::example) tell(report::example_warning);
  if (call.json()) {
    return print(
        report::json_document(&watch.machine(), [&](text::JsonWriter& json) { json.field("url", url); }));
  }
  if (url) tell(formatted("serving {}/metrics", *url));
  return Exit::fine;
}

Outcome run_serve(Invocation& call) {
  KEEL_TRY(call.refuse_together("--once", {"--listen", "--interval"}));
  const auto file = call.value("--textfile");
  if (call.has("--interval") && !file) {
    return fail("--interval needs --textfile; a scrape always reads afresh");
  }
  const auto interval = parse_duration(call.value("--interval").value_or("15"), "--interval");
  KEEL_TRY(interval);
  if (*interval < shortest_textfile_interval) return fail("--interval is 100ms at the least");
  if (file) KEEL_TRY(check_output(*file));
  Result<std::unique_ptr<HttpServer>> server = nullptr;
  if (call.has("--listen") || (!file && !call.has("--once"))) {
    server = HttpServer::listen(call.value("--listen").value_or(default_address));
  }
  KEEL_TRY(server);
  auto watch = open_watch(call, false);
  KEEL_TRY(watch);
  const watch::Watch& watched = **watch;
  Exporter exporter(std::move(*watch), call.has("--processes"));

  if (call.has("--once") && !file) return print_text(call, *exporter.page(Exporter::Page::metrics, false));
  if (file) KEEL_TRY(write_output(*file, *exporter.page(Exporter::Page::metrics, !call.has("--once"))));
  // To be stopped is how a service ends well.
  (void)std::signal(SIGTERM, [](int /*signal*/) { leave_now(0); });
  Outcome announced = announce(call, watched, server->get());
  if (announced != Exit::fine || call.has("--once")) return announced;
  // The other thread uses what is on this stack, so no exception may unwind it.
  try {
    if (*server) {
      quiet_thread([&] {
        (*server)->run([&](std::string_view path, const auto& respond) { exporter.handle(path, respond); });
      }).detach();
    }
    keep_serving(exporter, file, *interval);
  } catch (const std::exception& error) {
    tell(formatted("internal error: {}", error.what()));
    leave_now(static_cast<int>(Exit::cannot_tell));
  }
}

}  // namespace

Command serve_command() {
  using enum Option::Takes;
  return {
      "serve",
      "Readings, energy and faults for Prometheus",
      "",
      "",
      {
          {"-l,--listen", value, "HOST:PORT", formatted("Where to serve ({})", default_address)},
          {"--textfile", value, "FILE", "Write to a file for node_exporter; then serve only with --listen"},
          {"-i,--interval", value, "TIME", "How often to write that file (15s)"},
          {"--once", nothing, "", "Write the series once, without energy, and end"},
          {"--processes", nothing, "", "Add series for each process"},
          keep_awake_option(),
      },
      "  gpukeel serve\n"
      "  gpukeel serve --listen 0.0.0.0:9747\n"
      "  gpukeel serve --textfile /var/lib/prometheus/node-exporter/gpukeel.prom",
      run_serve};
}

}  // namespace keel::cli
