#include "cli/top_layout.hpp"

#include <algorithm>

#include "base/strings.hpp"
#include "energy/summary.hpp"
#include "report/words.hpp"

namespace keel::cli::top {
namespace {

constexpr std::array<std::string_view, gauge_count> gauge_titles{"Load", "Power", "Memory", "Temp"};
constexpr std::array gauge_inks{Ink::green, Ink::yellow, Ink::cyan, Ink::magenta};
constexpr std::array<std::size_t, gauge_count> figure_widths{4, 5, 6, 4};
constexpr std::size_t energy_width = 8, state_width = 14;
constexpr std::size_t lowest_graph = 2, highest_graph = 8;

constexpr std::string_view help_page = R"(Keys
  Up, Down, k, j   choose a GPU; Home and End, the first and the last
  PgUp, PgDn       scroll the processes
  s                sort processes by memory, load, GPU, PID or name
  r                reverse that order
  f                only the processes of the chosen GPU
  g                hide or show the graphs
  h, ?             this page
  q, Ctrl-C        leave
Reading the screen
  Power is shown against the power limit, and temperature against 110 C.
  A dash, or a gap in a graph, is an absent reading. The reason stands
  above the graph. A graph has a column for each refresh, newest at the right.
  Energy counts from the start of top. A + means that some time is missing.
  A resting GPU is idle, and is not read for a while so that it can sleep.
  "x8" after a name is its partitions, which share the GPU's sensors.)";

std::size_t less(std::size_t amount, std::size_t taken) { return amount - std::min(amount, taken); }

std::string figure(const Gauge& gauge, std::optional<double> value) {
  if (!value) return "-";
  if (gauge.metric != Metric::memory_used) return formatted("{:.0f}{}", *value, about(gauge.metric).unit);
  const double mebibytes = *value / (1 << 20);
  return mebibytes < 1000 ? formatted("{:.0f}M", mebibytes) : formatted("{:.1f}G", mebibytes / 1024);
}

std::string energy_figure(double joules) {
  return joules < 1e3   ? formatted("{:.0f}J", joules)
         : joules < 1e6 ? formatted("{:.1f}kJ", joules / 1e3)
         : joules < 1e9 ? formatted("{:.1f}MJ", joules / 1e6)
                        : formatted("{:.1f}GJ", joules / 1e9);
}

std::string short_name(const gpu::Identity& gpu, std::size_t columns) {
  const std::string parts = gpu.partitions.size() > 1 ? formatted(" x{}", gpu.partitions.size()) : "";
  std::string_view name = gpu.name;
  for (const std::string_view brand : {"AMD ", "NVIDIA ", "Instinct ", "Radeon ", "GeForce "}) {
    if (name.size() + parts.size() > columns && name.starts_with(brand)) name.remove_prefix(brand.size());
  }
  return std::string(name) + parts;
}

Span state_of(const watch::GpuView& gpu) {
  if (std::ranges::none_of(gauges_of(gpu), [](const Gauge& gauge) { return gauge.value.has_value(); })) {
    std::string reason(gpu.reason(Metric::power).name);
    std::ranges::replace(reason, '_', ' ');
    return {reason, gpu[Metric::power].lacks(Why::asleep) ? Ink::faint : Ink::red};
  }
  const auto is_set = [&](Metric metric) { return gpu[metric] && gpu[metric].value() > 0; };
  if (is_set(Metric::throttle_thermal)) {
    return {is_set(Metric::throttle_power) ? "hot, at limit" : "too hot", Ink::red};
  }
  if (is_set(Metric::throttle_power)) return {"power limit", Ink::yellow};
  return {gpu[Metric::throttle_power] || gpu[Metric::throttle_thermal] ? "not throttled" : "-", Ink::faint};
}

Shares shares_of(const Model::History& history, std::size_t which, double full_scale) {
  Shares shares;
  shares.reserve(history.size());
  for (const auto& moment : history) {
    const std::optional<double>& value = moment[which];
    shares.push_back(value ? std::optional(*value / full_scale) : std::nullopt);
  }
  return shares;
}

// Without a limit, the highest value seen.
double graph_scale(const Model::History& history, std::size_t which, const Gauge& gauge) {
  double highest = gauge.full_scale.value_or(1);
  for (const auto& moment : history) highest = std::max(highest, moment[which].value_or(0));
  return highest;
}

void draw_heading(Canvas& canvas, const watch::View& view) {
  canvas.next_line();
  canvas.put("gpukeel top", Ink::strong);
  if (view.machine.host()->origin() == host::Origin::example) {
    canvas.put("  EXAMPLE, not this machine", Ink::yellow);
  }
  canvas.put(formatted("  {} GPU{}", view.gpus.size(), view.gpus.size() == 1 ? "" : "s"));
  double watts = 0;
  double joules = 0;
  std::size_t powered = 0;
  std::size_t counted = 0;
  for (const watch::GpuView& gpu : view.gpus) {
    if (gpu[Metric::power]) watts += gpu[Metric::power].value();
    if (gpu.energy) joules += gpu.energy->joules;
    powered += gpu[Metric::power] ? 1U : 0U;
    counted += gpu.energy ? 1U : 0U;
  }
  if (powered > 0) canvas.put(formatted("  {:.0f} W", watts));
  if (powered > 0 && powered < view.gpus.size()) canvas.put(formatted(" from {} of them", powered));
  const auto seconds = static_cast<long>(view.seconds);
  if (counted > 0) {
    canvas.put(formatted("  {} in {}:{:02}:{:02}", energy_figure(joules), seconds / 3600, seconds / 60 % 60,
                         seconds % 60));
  }

  canvas.next_line();
  std::vector<std::string> faults;
  for (const auto& finding : view.checkup.value_or(watch::Checkup()).findings) {
    if (finding.severity == doctor::Severity::fault) faults.emplace_back(finding.id);
  }
  if (faults.empty()) {
    canvas.put(view.checkup ? "Doctor: no fault found" : "Doctor: has not looked yet", Ink::faint);
  } else {
    canvas.put("Doctor: " + join(faults, ", "), Ink::red);
    canvas.put("  (run gpukeel doctor)");
  }
}

struct Columns {
  std::size_t name = 0, gauge = 0, history = 0;

  explicit Columns(std::size_t width) {
    constexpr std::size_t fixed = 4 + (4 + 5 + 6 + 4 + gauge_count) + energy_width + 1 + state_width + 1;
    const std::size_t room = less(width, fixed);
    name = std::min(room, std::clamp<std::size_t>(room / 4, 10, 28));
    const std::size_t each = less((room - name) / gauge_count, 1);
    gauge = each < 3 ? 0 : each < 14 ? each : std::min<std::size_t>(each * 2 / 5, 12);
    history = each < 14 ? 0 : each - gauge - 1;
    name = room - gauge_count * beside_a_figure();
  }
  std::size_t beside_a_figure() const {
    return (gauge > 0 ? gauge + 1 : 0) + (history > 0 ? history + 1 : 0);
  }
};

void draw_gpu_row(Canvas& canvas, const Model& model, const watch::GpuView& gpu, const Columns& columns,
                  bool chosen) {
  canvas.next_line();
  canvas.put(formatted("{}{:>2} ", chosen ? '>' : ' ', gpu.index), chosen ? Ink::strong : Ink::plain);
  canvas.put_left(short_name(model.view().machine[gpu.index], columns.name), columns.name,
                  chosen ? Ink::strong : Ink::plain);
  const auto gauges = gauges_of(gpu);
  for (std::size_t i = 0; i < gauge_count; ++i) {
    const Gauge& gauge = gauges[i];
    canvas.put_right(figure(gauge, gauge.value), figure_widths[i] + 1);
    if (columns.gauge == 0) continue;
    canvas.put(" ");
    canvas.put_gauge(
        gauge.value && gauge.full_scale ? std::optional(*gauge.value / *gauge.full_scale) : std::nullopt,
        columns.gauge, gauge_inks[i]);
    if (columns.history == 0) continue;
    const Model::History& history = model.history(gpu);
    canvas.put(" ");
    canvas.put_graph_row(shares_of(history, i, graph_scale(history, i, gauge)), columns.history, 0, 1,
                         gauge_inks[i]);
  }
  canvas.put_right(
      gpu.energy ? energy_figure(gpu.energy->joules) + (gpu.energy->unmeasured_seconds > 1 ? "+" : "") : "-",
      energy_width + 1);
  const Span state = state_of(gpu);
  canvas.put(" " + state.text, state.ink);
}

void draw_table(Canvas& canvas, const Model& model, std::size_t rows, bool with_choice) {
  const auto& gpus = model.view().gpus;
  const std::size_t first = std::min(less(model.selected, rows / 2), less(gpus.size(), rows));
  const Columns columns(canvas.width());
  canvas.next_line();
  canvas.put_left(
      rows < gpus.size() ? formatted("GPU {}-{} of {}", first, first + rows - 1, gpus.size()) : "GPU Name",
      4 + columns.name, Ink::inverse);
  for (std::size_t i = 0; i < gauge_count; ++i) {
    canvas.put_right(gauge_titles[i], figure_widths[i] + 1, Ink::inverse);
    canvas.put_left("", columns.beside_a_figure(), Ink::inverse);
  }
  canvas.put_right("Energy", energy_width + 1, Ink::inverse);
  canvas.put_left(" State", state_width + 1, Ink::inverse);
  for (std::size_t i = first; i < std::min(first + rows, gpus.size()); ++i) {
    draw_gpu_row(canvas, model, gpus[i], columns, with_choice && i == model.selected);
  }
}

std::string graph_title(const watch::GpuView& gpu, std::size_t which, const Gauge& gauge) {
  const std::string_view title =
      gauge.metric == Metric::temperature_hotspot ? "Hotspot" : gauge_titles[which];
  if (!gauge.value) return formatted("{}: {}", title, gpu.reason(gauge.metric).name);
  const bool has_limit =
      gauge.full_scale && (gauge.metric == Metric::power || gauge.metric == Metric::memory_used);
  return formatted("{} {}{}", title, figure(gauge, gauge.value),
                   has_limit ? "/" + figure(gauge, gauge.full_scale) : "");
}

void draw_graphs(Canvas& canvas, const Model& model, const watch::GpuView& gpu, std::size_t rows) {
  const gpu::Identity& own = model.view().machine[gpu.index];
  canvas.next_line();
  canvas.put(formatted("GPU {}  {}", gpu.index, own.name), Ink::strong);
  if (own.has_address) canvas.put("  " + own.address_text());
  if (gpu[Metric::clock_gfx]) canvas.put(formatted("  {:.0f} MHz", gpu[Metric::clock_gfx].value() / 1e6));
  if (gpu[Metric::power].has(Note::includes_cpu)) canvas.put("  power includes the CPU", Ink::yellow);
  if (gpu.energy && gpu.energy->method) {
    canvas.put(formatted("  energy: {}", name_of(*gpu.energy->method)), Ink::faint);
  }

  const std::size_t columns = less(canvas.width() / gauge_count, 1);
  const auto gauges = gauges_of(gpu);
  const Model::History& history = model.history(gpu);
  std::array<Shares, gauge_count> shares;
  canvas.next_line();
  for (std::size_t i = 0; i < gauge_count; ++i) {
    canvas.put_left(graph_title(gpu, i, gauges[i]), columns, gauge_inks[i]);
    canvas.put(" ");
    shares[i] = shares_of(history, i, graph_scale(history, i, gauges[i]));
  }
  for (std::size_t row = 0; row < rows; ++row) {
    canvas.next_line();
    for (std::size_t i = 0; i < gauge_count; ++i) {
      canvas.put_graph_row(shares[i], columns, row, rows, gauge_inks[i]);
      canvas.put(" ");
    }
  }
}

void draw_processes(Canvas& canvas, Model& model, const std::vector<ProcessRow>& all, std::size_t rows) {
  model.process_rows = rows;
  model.first_process = std::min(model.first_process, less(all.size(), rows));
  const std::size_t end = std::min(all.size(), model.first_process + rows);
  const std::string range =
      rows < all.size() ? formatted("{}-{} of {}, ", model.first_process + 1, end, all.size()) : "";
  const std::string order =
      formatted("{}{}by {}{} ", range, model.only_selected ? "one GPU, " : "",
                order_names[static_cast<std::size_t>(model.order)], model.reversed ? ", reversed" : "");
  canvas.next_line();
  canvas.put_left("GPU Part      PID     Memory  Load Process", less(canvas.width(), order.size()),
                  Ink::inverse);
  canvas.put(order, Ink::inverse);
  if (all.empty()) {
    canvas.next_line();
    canvas.put(model.lacks_processes() ? "No process seen; not every GPU could be asked" : "No process seen",
               Ink::faint);
  }
  for (std::size_t i = model.first_process; i < end; ++i) {
    const machine::Process& process = all[i].process;
    const std::optional<double>& busy = all[i].busy_percent;
    const bool is_split =
        process.gpu < model.view().machine.size() && model.view().machine[process.gpu].partitions.size() > 1;
    canvas.next_line();
    canvas.put_right(std::to_string(process.gpu), 3);
    canvas.put(" ");
    canvas.put_right(is_split ? report::ranges({process.partitions.begin(), process.partitions.end()}) : "",
                     4);
    canvas.put_right(process.pid ? std::to_string(*process.pid) : "-", 9);
    canvas.put_right(
        process.memory_bytes ? report::byte_size(static_cast<double>(*process.memory_bytes)) : "-", 11);
    canvas.put_right(busy ? formatted("{:.0f}%", *busy) : "-", 6);
    canvas.put(" " + process.name.value_or(
                         process.host_pid ? formatted("(PID {} on the host)", *process.host_pid) : "-"));
  }
}

void draw_paragraph(Canvas& canvas, std::string_view words) {
  std::size_t used = canvas.width();
  for (const std::string_view word : split(words, ' ')) {
    if (used + word.size() >= canvas.width()) {
      canvas.next_line();
      used = 0;
    }
    canvas.put(std::string(word) + ' ');
    used += word.size() + 1;
  }
}

void draw_absence(Canvas& canvas, const watch::View& view) {
  draw_paragraph(canvas, "No AMD or NVIDIA GPU was found.");
  for (const std::string& note : view.notes) draw_paragraph(canvas, note);
}

void draw_body(Canvas& canvas, Model& model) {
  const auto& gpus = model.view().gpus;
  const std::vector<ProcessRow> processes = model.sorted_processes();
  std::size_t room = less(canvas.rows_left(), 2);  // The table's heading, and the keys.
  const bool graphs_fit = room >= std::min<std::size_t>(gpus.size(), 4) + lowest_graph + 2 + 3;
  const std::size_t least_below = (model.with_graphs && graphs_fit ? lowest_graph + 2 : 0) + 3;
  const std::size_t table_rows =
      std::min({gpus.size(), room, std::max<std::size_t>(less(room, least_below), 4)});
  draw_table(canvas, model, table_rows, true);
  room -= table_rows;

  const std::size_t wanted = std::max<std::size_t>(processes.size(), 1) + 1;
  const std::size_t for_graphs = less(room, std::min(wanted, std::max<std::size_t>(room * 2 / 5, 3)));
  if (model.with_graphs && for_graphs >= lowest_graph + 2) {
    const std::size_t count = std::clamp<std::size_t>(for_graphs / 6, 1, gpus.size());
    const std::size_t rows = std::min(for_graphs / count - 2, highest_graph);
    const std::size_t first = std::min(model.selected, gpus.size() - count);
    for (std::size_t i = first; i < first + count; ++i) draw_graphs(canvas, model, gpus[i], rows);
    room -= count * (rows + 2);
  }
  if (room >= 2) draw_processes(canvas, model, processes, room - 1);
}

}  // namespace

void draw_screen(Canvas& canvas, Model& model) {
  draw_heading(canvas, model.view());
  if (model.helping) {
    for (const std::string_view line : split(help_page, '\n')) {
      canvas.next_line();
      canvas.put(line, line.starts_with(' ') ? Ink::plain : Ink::strong);
    }
  } else if (model.view().gpus.empty()) {
    draw_absence(canvas, model.view());
  } else {
    draw_body(canvas, model);
  }
  if (canvas.rows_left() == 0) return;
  while (canvas.rows_left() > 0) canvas.next_line();
  canvas.put(model.helping ? "Any key goes back"
                           : "q quit  h help  Up/Down GPU  s sort  r reverse  f filter  g graphs",
             Ink::faint);
}

void draw_once(Canvas& canvas, Model& model) {
  draw_heading(canvas, model.view());
  if (model.view().gpus.empty()) {
    draw_absence(canvas, model.view());
    return;
  }
  draw_table(canvas, model, model.view().gpus.size(), false);
  const std::vector<ProcessRow> processes = model.sorted_processes();
  draw_processes(canvas, model, processes, processes.size());
}

}  // namespace keel::cli::top
