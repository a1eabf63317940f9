#include <unistd.h>

#include <algorithm>
#include <thread>

#include "amd/table_readings.hpp"
#include "base/strings.hpp"
#include "base/user_file.hpp"
#include "catalog/products.hpp"
#include "catalog/targets.hpp"
#include "cli/command.hpp"
#include "machine/surroundings.hpp"
#include "report/readings.hpp"
#include "text/hex_dump.hpp"

namespace keel::cli {
namespace {

// A table is at most 4 KiB; this leaves room for it as a dump with text around it.
constexpr std::size_t largest_saved_table = std::size_t{256} << 10U;

// A metric, or a family such as "temperature".
std::vector<Metric> metrics_called(const std::string& word) {
  std::string name = lower_case(word);
  std::ranges::replace(name, '-', '_');
  if (const auto metric = find_metric(name)) return {*metric};
  std::vector<Metric> family;
  for (const MetricInfo& row : metric_table) {
    if (name == "all" || row.name.starts_with(name + '_')) family.push_back(row.metric);
  }
  return family;
}

std::string advice_on_metric(const std::string& word) {
  std::vector<std::string_view> known;
  for (const MetricInfo& row : metric_table) {
    known.insert(known.end(), {row.name, row.name.substr(0, row.name.find('_'))});
  }
  const auto guess = closest(word, known);
  return guess ? formatted("did you mean {}?", *guess) : "gpukeel metric --list names them all";
}

struct Request {
  std::vector<Metric> metrics;  // Empty if none was named.
  std::optional<std::string> file;
};

Result<Request> request_in(const Invocation& call) {
  Request request;
  std::vector<std::string> names = call.items("--metric");
  for (const std::string& operand : call.operands) {
    const auto words = split(operand, ',');
    if (!words.empty() && !metrics_called(std::string(words.front())).empty()) {
      names.insert(names.end(), words.begin(), words.end());
    } else if (operand != "-" && ::access(operand.c_str(), F_OK) != 0) {
      return fail("there is no metric or file \"{}\"; {}", operand, advice_on_metric(operand));
    } else if (std::exchange(request.file, operand)) {
      return fail("metric decodes one file at a time");
    }
  }
  for (const std::string& name : names) {
    const std::vector<Metric> found = metrics_called(name);
    if (found.empty()) return fail("there is no metric \"{}\"; {}", name, advice_on_metric(name));
    for (const Metric metric : found) {
      if (std::ranges::count(request.metrics, metric) == 0) request.metrics.push_back(metric);
    }
  }
  return request;
}

Error refusal_of(const std::string& path, std::string_view bytes, Why why) {
  const auto header = amd::header_of(bytes);
  const std::string name = input_name(path);
  if (!header) {
    return {formatted("{} is {} for a gpu_metrics table", name,
                      bytes.empty() ? "empty, which is too short" : "too short")};
  }
  if (header->version.format == 0 || header->version.format > 8) {
    return {formatted("{} is not a gpu_metrics table, or a whole dump of one (od -An needs -v)", name)};
  }
  if (why == Why::unknown_layout) {
    return {formatted("{}: gpu_metrics version {} with {} bytes is not a known layout", name,
                      header->version.text(), header->size)};
  }
  if (bytes.size() >= header->size) {
    return {formatted("{} is damaged: its attributes run past its end", name)};
  }
  return {formatted("{} is cut short: it has {} of its {} bytes", name, bytes.size(), header->size)};
}

Outcome decode_file(const Invocation& call, const std::string& path, std::vector<Metric> metrics) {
  for (const char* key : {"--watch", "--interval", "--count", "--gpu"}) {
    if (call.has(key)) return fail("{} cannot be used with a saved table", key);
  }
  amd::Chip chip;
  if (const auto name = call.value("--chip")) {
    chip = amd::chip_of(catalog::device_called(*name), catalog::find_target(*name) ? *name : "");
    if (!chip.known) {
      return fail("there is no AMD chip \"{}\"; give one such as mi100, navi21, gfx1030 or 1002:73bf", *name);
    }
  }
  auto bytes = read_input(path, largest_saved_table);
  KEEL_TRY(bytes);
  amd::Places places;
  if (!amd::MetricsTable::parse(*bytes, places)) {
    for (std::string& meaning : text::meanings_of_dump(*bytes)) {
      const auto parsed = amd::MetricsTable::parse(meaning, places);
      if (parsed || (parsed.error() == Why::malformed && amd::header_of(meaning))) {
        *bytes = std::move(meaning);
      }
      if (parsed) break;
    }
  }
  const auto table = amd::MetricsTable::parse(*bytes, places);
  if (!table) return tl::unexpected(refusal_of(path, *bytes, table.error()));

  if (metrics.empty()) metrics.assign(all_metrics.begin(), all_metrics.end());
  report::SavedTable saved{table->version(), metrics, {}, table->raw_fields(), chip.known};
  for (const Metric metric : metrics) {
    saved.readings.push_back(with_scope(reading_from(*table, chip, metric), chip, metric));
  }
  if (call.json()) return print(report::saved_table_json(saved));
  if (call.has("--csv")) return print(report::saved_table_csv(saved));
  return print(report::saved_table_text(saved, call.has("--raw"), Invocation::colour()));
}

struct Schedule {
  bool watching = false;
  std::chrono::nanoseconds interval{};
  std::optional<std::uint64_t> count;
};

Result<Schedule> schedule_in(const Invocation& call) {
  if (!call.has("--watch") && !call.has("--interval") && !call.has("--count")) return Schedule{false, {}, 1};
  const std::string after_watch = call.value("--watch").value_or("");
  const auto interval = call.has("--interval")
                            ? parse_duration(call.value("--interval").value_or(""), "--interval")
                            : parse_duration(after_watch.empty() ? "1" : after_watch, "--watch");
  KEEL_TRY(interval);
  Schedule schedule{true, *interval, std::nullopt};
  if (const auto count = call.value("--count")) {
    schedule.count = parse_unsigned(*count);
    if (schedule.count.value_or(0) == 0) {
      return fail("--count takes a whole number from 1, not \"{}\"", *count);
    }
  }
  return schedule;
}

Outcome print_samples(const Invocation& call, const ChosenGpus& chosen, const std::vector<Metric>& metrics,
                      const Schedule& schedule) {
  using Clock = std::chrono::steady_clock;
  const machine::Machine& machine = chosen.machine;
  const bool colour = Invocation::colour();
  const bool csv = call.has("--csv");
  const std::vector<std::string> reasons = explain_absence(machine);
  if (chosen.gpus.empty() && !csv && !call.json()) return print(report::no_gpu_text(reasons, colour));
  if (csv && chosen.gpus.empty()) tell("no AMD or NVIDIA GPU was found. " + join(reasons, " "));
  if (csv && machine.host()->origin() == host::Origin::example) tell(report::example_warning);

  std::string out = csv                                 ? std::string(report::csv_heading)
                    : schedule.watching && !call.json() ? report::watch_heading(machine, metrics, colour)
                                                        : "";
  const Clock::time_point start = Clock::now();
  for (std::uint64_t taken = 1;; ++taken) {
    const std::chrono::duration<double> elapsed = Clock::now() - start;
    const report::Sample sample = report::take_sample(machine, chosen.gpus, metrics);
    out += csv                 ? report::readings_csv(machine, sample)
           : call.json()       ? report::readings_json(machine, sample, schedule.watching, reasons)
           : schedule.watching ? report::watch_lines(sample, elapsed.count(), colour)
                               : report::readings_text(machine, sample, colour);
    Outcome printed = print(std::exchange(out, ""));
    if (printed != Exit::fine || taken == schedule.count || chosen.gpus.empty()) return printed;
    // Samples stay on one grid. After a slow one the missed moments are skipped, not made up in a burst.
    std::this_thread::sleep_until(start +
                                  ((Clock::now() - start) / schedule.interval + 1) * schedule.interval);
  }
}

std::vector<Metric> metrics_for_a_screen(const ChosenGpus& chosen) {
  // MI300 has no edge sensor.
  const auto heat =
      chosen.machine.sample(chosen.gpus, std::array{Metric::temperature_edge, Metric::temperature_hotspot});
  const bool hotspot = std::ranges::any_of(heat, [](const auto& both) { return !both[0] && both[1]; });
  return {Metric::power, hotspot ? Metric::temperature_hotspot : Metric::temperature_edge, Metric::busy,
          Metric::memory_used, Metric::clock_gfx};
}

Outcome run_metric(Invocation& call) {
  KEEL_TRY(call.refuse_together("--csv", {"--json", "--list", "--raw"}));
  if (call.has("--list")) {
    return print(call.json() ? report::catalogue_json() : report::catalogue_text(Invocation::colour()));
  }
  // In `--watch power`, the word is no interval.
  if (const auto word = call.value("--watch");
      word && !word->empty() && !metrics_called(word->substr(0, word->find(','))).empty()) {
    call.operands.push_back(*word);
    call.options["--watch"].clear();
  }
  auto request = request_in(call);
  KEEL_TRY(request);
  if (request->file) return decode_file(call, *request->file, request->metrics);
  if (call.has("--chip") || call.has("--raw")) return fail("--chip and --raw need a saved gpu_metrics file");
  const auto schedule = schedule_in(call);
  KEEL_TRY(schedule);
  const auto chosen = call.open_gpus();
  KEEL_TRY(chosen);
  if (request->metrics.empty() && schedule->watching && !call.json() && !call.has("--csv")) {
    request->metrics = metrics_for_a_screen(*chosen);
  }
  if (request->metrics.empty()) request->metrics.assign(all_metrics.begin(), all_metrics.end());
  return print_samples(call, *chosen, request->metrics, *schedule);
}

}  // namespace

Command metric_command() {
  using enum Option::Takes;
  return {
      "metric",
      "Every reading with its unit and source, or why not",
      "WHAT",
      "Metrics to show, or a saved gpu_metrics file",
      {
          {"-m,--metric", values, "NAME", "A metric, or a family such as temperature"},
          {"-w,--watch", value_or_nothing, "[TIME]", "Repeat at this interval (1s); JSON becomes JSON Lines"},
          {"-i,--interval", value, "TIME", "The same as --watch TIME"},
          {"-n,--count", value, "N", "Stop after so many samples"},
          {"--csv", nothing, "", "Write CSV, a row for each reading"},
          {"--list", nothing, "", "Describe the metrics"},
          {"--chip", value, "NAME", "The chip that wrote the file: mi100, gfx1030, 1002:73bf"},
          {"--raw", nothing, "", "Also show each field of the file, unscaled"},
      },
      "  gpukeel metric --gpu 0\n"
      "  gpukeel metric power temperature --watch 100ms --count 50 --csv\n"
      "  gpukeel metric saved_gpu_metrics --chip mi100",
      run_metric};
}

}  // namespace keel::cli
