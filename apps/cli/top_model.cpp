#include "cli/top_model.hpp"

#include <algorithm>
#include <chrono>
#include <tuple>

namespace keel::cli::top {
namespace {

constexpr std::size_t longest_history = 256;
constexpr double hottest_on_a_gauge = 110;
// The search reads every process's descriptors. Where that is slow it is done less often.
constexpr double pause_per_search_second = 300, longest_search_pause = 10;

std::optional<double> value_of(const Reading& reading) {
  return reading ? std::optional(reading.value()) : std::nullopt;
}

std::optional<double> busy_percent(const machine::Process& before, const machine::Process& now,
                                   double seconds) {
  std::optional<double> most;
  for (const auto& [engine, time] : now.engine_nanoseconds) {
    const auto earlier = before.engine_nanoseconds.find(engine);
    if (earlier == before.engine_nanoseconds.end() || earlier->second > time) continue;
    most = std::clamp(static_cast<double>(time - earlier->second) / 1e7 / seconds, most.value_or(0), 100.0);
  }
  return most;
}

}  // namespace

std::array<Gauge, gauge_count> gauges_of(const watch::GpuView& gpu) {
  const Metric heat = !gpu[Metric::temperature_edge] && gpu[Metric::temperature_hotspot]
                          ? Metric::temperature_hotspot
                          : Metric::temperature_edge;
  const auto gauge = [&](Metric metric, std::optional<double> full) {
    return Gauge{metric, value_of(gpu[metric]), full > 0 ? full : std::nullopt};
  };
  return {gauge(Metric::busy, 100), gauge(Metric::power, value_of(gpu[Metric::power_cap])),
          gauge(Metric::memory_used, value_of(gpu[Metric::memory_total])), gauge(heat, hottest_on_a_gauge)};
}

std::string Model::key_of(const watch::GpuView& gpu) const {
  return view_.machine[gpu.index].address_text(std::to_string(gpu.index));
}

void Model::update(watch::View view) {
  if (view.machine.size() != view_.machine.size()) next_search_ = 0;
  view_ = std::move(view);
  remember();
}

void Model::remember() {
  selected = std::min(selected, std::max<std::size_t>(view_.gpus.size(), 1) - 1);
  for (const watch::GpuView& gpu : view_.gpus) {
    History& history = histories_[key_of(gpu)];
    std::ranges::transform(gauges_of(gpu), history.emplace_back().begin(), &Gauge::value);
    if (history.size() > longest_history) history.pop_front();
  }
  if (view_.seconds >= next_search_) search_processes();
}

void Model::search_processes() {
  const auto start = std::chrono::steady_clock::now();
  machine::Processes found = find_processes(view_.machine, view_.answering());
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  std::map<std::tuple<std::size_t, gpu::Count, gpu::Count>, const machine::Process*> before;
  for (const ProcessRow& row : processes_) {
    before[{row.process.gpu, row.process.pid, row.process.host_pid}] = &row.process;
  }
  std::vector<ProcessRow> rows;
  for (machine::Process& process : found.processes) {
    const auto earlier = before.find({process.gpu, process.pid, process.host_pid});
    const auto busy = earlier == before.end()
                          ? std::nullopt
                          : busy_percent(*earlier->second, process, view_.seconds - searched_);
    rows.push_back({std::move(process), busy});
  }
  processes_ = std::move(rows);
  lacks_processes_ = !found.has_compute_clients || view_.answering().size() < view_.gpus.size();
  searched_ = view_.seconds;
  next_search_ = searched_ + std::min(took.count() * pause_per_search_second, longest_search_pause);
}

std::vector<ProcessRow> Model::sorted_processes() const {
  std::vector<ProcessRow> rows = processes_;
  if (only_selected && !view_.gpus.empty()) {
    std::erase_if(rows, [&](const ProcessRow& row) { return row.process.gpu != view_.gpus[selected].index; });
  }
  std::ranges::stable_sort(rows, [this](const ProcessRow& a, const ProcessRow& b) {
    const auto pid = [](const ProcessRow& row) {
      return row.process.pid ? row.process.pid : row.process.host_pid;
    };
    switch (order) {
      case Order::memory: return a.process.memory_bytes > b.process.memory_bytes;
      case Order::load: return a.busy_percent > b.busy_percent;
      case Order::pid: return pid(a) < pid(b);
      case Order::name: return a.process.name < b.process.name;
      case Order::gpu: break;
    }
    return a.process.gpu < b.process.gpu;
  });
  if (reversed) std::ranges::reverse(rows);
  return rows;
}

}  // namespace keel::cli::top
