// Every read of an awake GPU restarts its idle timer. So a GPU that is idle and may sleep is given a rest
// from reads, longer than that timer.
#pragma once

#include <optional>

#include "gpu/backend.hpp"

namespace keel::watch {

// Seconds without reads after which this GPU should be asleep. Nothing if it cannot sleep now.
std::optional<double> seconds_to_fall_asleep(host::Host& host, const pci::SysfsDevice& device);

// When to read, and when not. Times are seconds on a clock that only rises.
class Rest {
 public:
  bool is_resting() const { return until_.has_value(); }

  // After each read. True if it is time to ask whether the GPU can sleep, and to tell begin() the answer.
  bool is_due(double now, bool idle);
  void begin(double now, std::optional<double> seconds);
  // During a rest.
  void check(double now, bool asleep);

 private:
  std::optional<double> idle_since_, until_;
  double not_before_ = 0, pause_ = 0;
};

}  // namespace keel::watch
