// A sensor's energy since its first sample, as a counter that never falls. It has no clock.
#pragma once

#include "energy/ledger.hpp"

namespace keel::energy {

class RunningTotal {
 public:
  struct State {
    double joules = 0;
    double unmeasured_seconds = 0;  // Whose energy is missing from the total.
    std::optional<Method> method;   // Of the last few seconds. Nothing if they added nothing.
    bool asleep = false;
  };

  explicit RunningTotal(const Traits& traits) : ledger_({traits}) {}

  static bool can_begin_with(const Sample& sample) {
    return sample.watts || sample.joules || sample.why == Why::asleep;
  }

  void add(const Sample& sample);
  // Up to the latest sample. Nothing until the sensor has given a value, or was seen asleep.
  std::optional<State> state();

 private:
  struct Mark {
    double time = 0, counter_seconds = 0, power_seconds = 0;
  };
  std::optional<Method> recent_method(const Tally& tally);

  Ledger ledger_;
  WindowId window_ = 0;  // Begins with the first sample that tells something.
  Sample last_;
  double gap_seconds_ = 0, gap_joules_ = 0;
  Mark older_, newer_;
  State state_;
};

}  // namespace keel::energy
