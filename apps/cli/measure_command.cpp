#include "base/strings.hpp"
#include "base/user_file.hpp"
#include "cli/background_meter.hpp"
#include "cli/child.hpp"
#include "cli/measurement.hpp"
#include "energy/saved_report.hpp"
#include "energy/trace.hpp"
#include "report/words.hpp"

namespace keel::cli {
namespace {

std::string subject_of(const MeasureOptions& options) {
  if (options.pid) return formatted("PID {}", *options.pid);
  return options.command.empty() ? "measured" : std::string(last_component(options.command.front()));
}

// One run, with the status that it ends in. The errno if the command cannot be started.
OrErrno<energy::Summary> run_once(Measurement& measurement, Waiter& waiter, const MeasureOptions& options,
                                  const std::string& name) {
  OrErrno<int> status = 0;
  energy::Summary summary = measurement.during(name, [&] {
    if (options.pid) return waiter.wait_for_process(*options.pid, options.duration);
    if (options.command.empty()) return waiter.wait_for_time(options.duration);
    status = waiter.start(options.command).map([&](pid_t child) { return waiter.wait_for_child(child); });
  });
  KEEL_TRY(status);
  if (!options.command.empty()) summary.status = *status;
  summary.interrupted = waiter.interruption().has_value();
  return summary;
}

void tell_progress(const energy::Summary& run, std::string_view what, std::uint64_t number,
                   std::uint64_t of) {
  const auto total = energy::total_of(run.gpus).energy;
  tell(formatted("{} {} of {}: {} s, {}", what, number, of, report::decimal(run.seconds, 3),
                 total ? report::joules_in_words(total->joules) : "energy unknown"));
}

void drop_work(energy::Summary& summary) {
  for (energy::Figure& figure : summary.gpus) {
    if (!figure.speed || !figure.speed->work) continue;
    figure.speed->work.reset();
    figure.notes.emplace_back("The run did not end well, so its operations are not rated.");
  }
}

Outcome measure_runs(Invocation& call, const MeasureOptions& options) {
  Waiter waiter;
  const auto measurement = Measurement::start(call, options);
  KEEL_TRY(measurement);
  // JSON on standard error must stand alone.
  const bool with_progress = options.warmups + options.repeats > 1 && (!options.json || options.output);
  std::optional<energy::Summary> idle = (*measurement)->baseline(waiter);

  std::vector<energy::Summary> runs;
  std::optional<energy::Summary> last;
  for (std::uint64_t i = 0; i < options.warmups + options.repeats; ++i) {
    waiter.wait_for_time(i > 0 && options.cooldown ? *options.cooldown : std::chrono::nanoseconds(0));
    if (waiter.interruption()) break;
    const bool warming = i < options.warmups;
    auto run =
        run_once(**measurement, waiter, options, warming ? std::string(warmup_window) : subject_of(options));
    if (!run) {
      tell(formatted("cannot run {}: {}", options.command.front(), describe_errno(run.error())));
      const Exit failure = run.error() == ENOENT ? Exit::not_found : Exit::cannot_run;
      if (!last) return failure;
      last->status = static_cast<int>(failure);
      break;
    }
    last = *run;
    if (with_progress) {
      tell_progress(*run, warming ? "warm-up" : "run", warming ? i + 1 : runs.size() + 1,
                    warming ? options.warmups : options.repeats);
    }
    if (run->status.value_or(0) != 0 || run->interrupted) break;
    if (!warming) runs.push_back(std::move(*run));
  }
  const int by_signal = waiter.interruption() ? 128 + *waiter.interruption() : 0;
  if (!last) last = std::exchange(idle, std::nullopt);  // Interrupted during the baseline.
  if (!last) return static_cast<Exit>(by_signal);

  // A run that failed or was cut short is reported if it is the only one, and never spoils a mean.
  const bool broke_off = !runs.empty() && runs.size() < options.repeats;
  energy::Summary summary = runs.empty() ? *last : energy::mean_of(runs);
  if (broke_off) {
    summary.notes.push_back(
        formatted("Only {} of {} runs were completed, and only they count.", runs.size(), options.repeats));
  }
  summary.status = last->status;
  summary.interrupted = by_signal != 0;
  // The count is of a whole run, so one that broke off has no efficiency.
  if (runs.empty()) drop_work(summary);
  if (idle) add_baseline(summary, *idle);
  (*measurement)->finish(summary);
  const auto delivered = deliver(summary, options, STDERR_FILENO);
  const int status = last->status && (last->interrupted || by_signal == 0) ? *last->status : by_signal;
  if (!delivered && status == 0) return tl::unexpected(delivered.error());
  if (!delivered) tell(delivered.error().message);
  return static_cast<Exit>(status);
}

Result<void> merge_reports(const MeasureOptions& options) {
  std::vector<energy::Summary> reports;
  for (const std::string& path : options.command) {
    const auto text = read_input(path, energy::largest_report);
    KEEL_TRY(text);
    auto report = energy::parse_report(*text);
    if (!report) return fail("cannot merge {}: {}", input_name(path), report.error().message);
    reports.push_back(std::move(*report));
  }
  return deliver(energy::merge(reports), options, STDOUT_FILENO);
}

Result<void> replay(const std::string& path, const MeasureOptions& options) {
  const auto file = open_input(path);
  KEEL_TRY(file);
  energy::Series series;
  const auto trace = archive::decompressed(archive::source_of_descriptor(file->get()), UINT64_MAX)
                         .and_then([&](const archive::Source& source) {
                           return energy::replay_trace(
                               source, [&](std::span<const energy::Event> events) { series.add(events); });
                         });
  if (!trace) return fail("cannot replay {}: {}", input_name(path), trace.error().message);
  std::vector<energy::Summary> runs;
  std::optional<energy::Summary> idle;
  for (const energy::Window& window : trace->windows) {
    const energy::Summary one = summarise(window, trace->head.sensors, trace->head.epoch, trace->head.host);
    const bool last = &window == &trace->windows.back();
    if (window.name == idle_window && &window == trace->windows.data() && !last) {
      idle = one;
    } else if (last ? runs.empty() || !trace->cut : window.name != warmup_window) {
      runs.push_back(one);
    }
  }
  if (runs.empty()) return fail("cannot replay {}: it ends before its first window begins", input_name(path));
  energy::Summary summary = energy::mean_of(runs);
  if (idle) add_baseline(summary, *idle);
  summary.interrupted = trace->cut;
  if (trace->cut) summary.notes.emplace_back("The trace ends inside a window, as that of a killed run does.");
  if (options.plot) {
    KEEL_TRY(write_output(*options.plot, report::power_plot(series, trace->head.sensors, trace->windows)));
  }
  return deliver(summary, options, STDOUT_FILENO);
}

Outcome run_measure(Invocation& call) {
  const auto options = measure_options(call);
  KEEL_TRY(options);
  const auto done = [] { return Exit::fine; };
  if (call.has("--merge")) return merge_reports(*options).map(done);
  if (const auto path = call.value("--replay")) return replay(*path, *options).map(done);
  if (const auto id = call.value("--start")) return start_in_background(call, *options, *id).map(done);
  if (const auto id = call.value("--stop")) return stop_background(*options, *id).map(done);
  return measure_runs(call, *options);
}

}  // namespace

Command measure_command() {
  using enum Option::Takes;
  return {"measure",
          "The energy of a command, with honest bounds",
          "CMD",
          "The command, after --; with --merge, the reports",
          {
              {"-o,--output", value, "FILE", "The report; may hold {host}, {rank}, {job}, {pid}"},
              {"--for", value, "TIME", "Measure for this long, with no command"},
              {"--pid", value, "PID", "Measure until that process ends"},
              {"--repeat", value, "N", "Run N times, and give mean and spread"},
              {"--warmup", value, "N", "First run N times without counting"},
              {"--cooldown", value, "TIME", "Wait this long between runs"},
              {"--baseline", value, "TIME", "First measure the idle draw for this long"},
              {"--clocks", nothing, "", "Also give clocks and throttling"},
              {"--device", value, "hip:N", "Give the clocks of one device of hip or cuda"},
              {"--operations", value, "COUNT", "Rate this many operations against the peak"},
              {"--type", value, "TYPE", "Their data type: bf16, fp64:vector, ..."},
              {"--price", value, "NUMBER", "The price of a kWh"},
              {"--co2", value, "GRAMS", "Grams of CO2 for a kWh"},
              {"--trace", value, "FILE", "Write every sample as CSV, as it goes"},
              {"--plot", value, "FILE", "Draw power over time as SVG"},
              {"--replay", value, "FILE", "Report on a saved trace"},
              {"--start", value, "ID", "Start measuring in the background"},
              {"--stop", value, "ID", "Stop that, and report"},
              {"--merge", nothing, "", "Add up reports, counting each GPU's time once"},
          },
          "  gpukeel measure -- python train.py\n"
          "  gpukeel measure --repeat 5 --warmup 1 --baseline 5 --plot power.svg -- ./bench\n"
          "  gpukeel measure --device hip:0 --operations 1.1e15 --type bf16 -- ./gemm\n"
          "  srun gpukeel measure -o 'energy-{rank}.json' -- ./solver\n"
          "  gpukeel measure --merge energy-*.json",
          run_measure};
}

}  // namespace keel::cli
