#include "cli/command.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/descriptor.hpp"
#include "base/strings.hpp"
#include "host/open.hpp"
#include "report/common.hpp"
#include "text/printable.hpp"

namespace keel::cli {

const std::vector<Command>& all_commands() {
  static const std::vector commands{
      list_command(),       doctor_command(),  info_command(),     metric_command(), ps_command(),
      top_command(),        serve_command(),   pcie_command(),     map_command(),    check_command(),
      support_command(),    measure_command(), snapshot_command(), patch_command(),  guard_command(),
      completion_command(), manual_command()};
  return commands;
}

std::vector<Option> options_of(const Command& command) {
  std::vector<Option> all = command.options;
  for (Option& option : common_options()) {
    if (std::ranges::count(command.options, option.key(), &Option::key) == 0) {
      all.push_back(std::move(option));
    }
  }
  return all;
}

std::vector<Option> common_options() {
  using enum Option::Takes;
  return {
      {"--json", nothing, "", "Write JSON"},
      {"-g,--gpu", values, "GPU", "Only these GPUs: index, PCI address or UUID"},
      {"--root", value, "PATH", "Read a snapshot, or a folder that holds sys/"},
      {"--example", nothing, "", "Read the bundled, invented example machine"},
      {"--timeout", value, "TIME", "Give up on a silent GPU after this long (2s)"},
  };
}

std::optional<std::string> Invocation::value(const std::string& key) const {
  const auto found = options.find(key);
  return found == options.end() || found->second.empty() ? std::nullopt : std::optional(found->second.back());
}

std::vector<std::string> Invocation::items(const std::string& key) const {
  std::vector<std::string> all;
  if (!has(key)) return all;
  for (const std::string& list : options.at(key)) {
    const auto pieces = split(list, ',');
    if (pieces.empty()) all.emplace_back();  // An empty shell variable must not mean "all".
    for (const std::string_view item : pieces) all.emplace_back(trim(item));
  }
  return all;
}

Result<void> Invocation::refuse_together(const std::string& key,
                                         const std::vector<std::string>& others) const {
  for (const std::string& other : others) {
    if (has(key) && has(other)) return fail("{} cannot be used with {}", key, other);
  }
  return {};
}

bool Invocation::colour_on(int stream) {
  const char* refused = ::secure_getenv("NO_COLOR");
  const char* terminal = ::secure_getenv("TERM");
  return (refused == nullptr || *refused == '\0') &&
         (terminal == nullptr || std::string_view(terminal) != "dumb") && ::isatty(stream) == 1;
}

Result<Deadline> Invocation::deadline() const {
  return parse_duration(value("--timeout").value_or("2s"), "--timeout")
      .map([](std::chrono::nanoseconds time) {
        return Deadline(std::chrono::ceil<std::chrono::milliseconds>(time));
      });
}

Result<std::shared_ptr<host::Host>> Invocation::open_host() const {
  KEEL_TRY(refuse_together("--example", {"--root"}));
  if (has("--example")) return host::open_example();
  if (has("--root")) {
    if (value("--root").value_or("").empty()) return fail("--root is empty; give a folder or a snapshot");
    return host::open_host(value("--root"));
  }
  const auto root = host::root_from_environment();
  return host::open_host(root).map_error(
      [&](const Error& error) { return root ? Error{"GPUKEEL_ROOT: " + error.message} : error; });
}

Result<ChosenGpus> Invocation::open_gpus() {
  const auto limit = deadline();
  KEEL_TRY(limit);
  const auto host = open_host();
  KEEL_TRY(host);
  const machine::Machine& machine = open_machine(*host, *limit);
  return chosen_gpus(machine).map([&](const machine::Selection& gpus) { return ChosenGpus{machine, gpus}; });
}

Result<machine::Selection> Invocation::chosen_gpus(const machine::Machine& machine) const {
  if (!has("--gpu")) return machine.all();
  machine::Selection chosen;
  for (const std::string& name : items("--gpu")) {
    const auto index = find_gpu(machine, name);
    KEEL_TRY(index);
    if (std::ranges::count(chosen, *index) == 0) chosen.push_back(*index);
  }
  std::ranges::sort(chosen);
  return chosen;
}

Result<std::chrono::nanoseconds> parse_duration(const std::string& text, const std::string& what) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::string_view unit = trim(std::string_view(text).substr(digits));
  const double per_unit = unit.empty() || unit == "s"    ? 1
                          : unit == "ms"                 ? 1e-3
                          : unit == "m" || unit == "min" ? 60
                          : unit == "h"                  ? 3600
                                                         : 0;
  const auto number = parse_real(text.substr(0, digits));
  if (!number || per_unit == 0) {
    return fail("{} takes a time such as 2, 0.5s or 100ms, not \"{}\"", what, text);
  }
  const double seconds = *number * per_unit;
  if (seconds < 1e-3 || seconds > 7 * 86400) {
    return fail("{} must be between 1ms and a week, not {}", what, text);
  }
  return std::chrono::round<std::chrono::nanoseconds>(std::chrono::duration<double>(seconds));
}

Outcome print(std::string_view text, Exit status) {
  const auto written = write_all(STDOUT_FILENO, text);
  if (written) return status;
  if (written.error() == EPIPE) return Exit::reader_left;
  return fail("cannot write to standard output: {}", describe_errno(written.error()));
}

Outcome print_text(const Invocation& call, std::string_view text) {
  if (!call.json()) return print(text);
  return print(report::json_document(nullptr, [&](text::JsonWriter& json) { json.field("text", text); }));
}

void tell(std::string_view message) {
  (void)write_all(STDERR_FILENO, formatted("gpukeel: {}\n", text::printable(message)));
}

}  // namespace keel::cli
