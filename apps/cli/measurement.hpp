// A running meter with its trace and plot.
#pragma once

#include <map>
#include <set>

#include "base/descriptor.hpp"
#include "cli/child.hpp"
#include "cli/measure_options.hpp"
#include "energy/meter.hpp"

namespace keel::cli {

// Windows that are not the work itself. Replay knows them by these names, so they are part of the trace
// format.
inline constexpr std::string_view idle_window = "(idle)";
inline constexpr std::string_view warmup_window = "(warm-up)";

class Measurement {
 public:
  // Starts sampling, and returns once the sensors' periods are known.
  static Result<std::unique_ptr<Measurement>> start(Invocation& call, const MeasureOptions& options);

  // The window in which `wait()` runs.
  template <class Wait>
  energy::Summary during(const std::string& name, Wait wait) {
    const energy::WindowId id = meter_->begin(name);
    wait();
    meter_->end(id);
    return summary_of(id);
  }

  // The idle window, if --baseline asks for one.
  std::optional<energy::Summary> baseline(Waiter& waiter);

  // Stops sampling, writes the plot, and adds what else is to be said.
  void finish(energy::Summary& summary);

 private:
  Measurement(ChosenGpus chosen, const MeasureOptions& options)
      : chosen_(std::move(chosen)), options_(options) {}
  energy::Summary summary_of(energy::WindowId id);
  void hear(std::span<const energy::Event> events);
  void look_for_others();

  ChosenGpus chosen_;
  const MeasureOptions& options_;
  std::map<std::size_t, std::set<std::string>> others_;  // Processes, by GPU.
  std::vector<energy::Window> windows_;
  std::mutex trace_mutex_;
  Descriptor trace_;
  std::optional<int> trace_error_;
  energy::Series series_;
  std::optional<energy::Meter> meter_;
};

}  // namespace keel::cli
