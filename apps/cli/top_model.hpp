// What `top` remembers from one view to the next, and what the user has chosen.
#pragma once

#include <deque>

#include "machine/processes.hpp"
#include "watch/view.hpp"

namespace keel::cli::top {

// Load, power, memory and temperature.
inline constexpr std::size_t gauge_count = 4;

struct Gauge {
  Metric metric = Metric::busy;
  std::optional<double> value, full_scale;
};
std::array<Gauge, gauge_count> gauges_of(const watch::GpuView& gpu);

struct ProcessRow {
  machine::Process process;
  std::optional<double> busy_percent;  // Of its busiest engine, since the search before.
};

enum class Order : std::uint8_t { memory, load, gpu, pid, name };
inline constexpr std::array order_names{"memory", "load", "GPU", "PID", "name"};

class Model {
 public:
  using History = std::deque<std::array<std::optional<double>, gauge_count>>;

  explicit Model(watch::View first) : view_(std::move(first)) { remember(); }
  void update(watch::View view);

  const watch::View& view() const { return view_; }
  const History& history(const watch::GpuView& gpu) const { return histories_.at(key_of(gpu)); }
  std::vector<ProcessRow> sorted_processes() const;
  // Whether compute processes may be missing from the list.
  bool lacks_processes() const { return lacks_processes_; }

  std::size_t selected = 0;  // A place in view().gpus.
  std::size_t first_process = 0, process_rows = 1;
  Order order = Order::memory;
  bool reversed = false, only_selected = false, with_graphs = true, helping = false;

 private:
  std::string key_of(const watch::GpuView& gpu) const;
  void remember();
  void search_processes();

  watch::View view_;
  std::map<std::string, History> histories_;
  std::vector<ProcessRow> processes_;
  bool lacks_processes_ = false;
  double searched_ = 0, next_search_ = 0;
};

}  // namespace keel::cli::top
