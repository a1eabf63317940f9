// Sets an energy counter against integrated power.
#pragma once

#include <vector>

#include "energy/power_curve.hpp"

namespace keel::energy {

enum class Fault : std::uint8_t { none, stalled, reset, jumped, disagreed };
inline constexpr std::size_t fault_kinds = 5;

// From one change of the counter to the next.
struct Step {
  double from = 0, to = 0;
  double blur = 0;  // How far either end may really lie from there.
  double joules = 0;
  Fault fault = Fault::none;
  bool wrapped = false;
  // Where the power could neither confirm nor refute it, the share by which the truth may lie to one side.
  double doubt = 0;
  double seen_still = 0;  // For how long reads showed no change.

  double watts() const { return joules / (to - from); }
};

struct CheckedCounter {
  std::vector<Step> steps;   // In order, without holes.
  double period = 0;         // 0 if it has not been seen to move.
  double rounding = 0;       // In joules.
  bool moves_alone = false;  // Its rate changes while the power reading stands still: either may be at fault.
};

CheckedCounter check_counter(History history, const PowerCurve& power, const Traits& traits);

// More than the sensor's device can draw.
double ceiling_watts(const Traits& traits, double highest_seen);

}  // namespace keel::energy
