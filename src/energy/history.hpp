// What one sensor has said lately. Times are seconds on a clock that only rises.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "base/reading.hpp"

namespace keel::energy {

struct Sample {
  double time = 0;          // The middle of the read.
  double read_seconds = 0;  // How long it took.
  std::optional<double> watts{}, joules{};
  Why why = Why::unsupported;  // Of the missing power, or else of the missing counter.
};
using History = std::span<const Sample>;

// What is known of a sensor before it is read.
struct Traits {
  std::optional<double> cap_watts;
  // Its power looks at only a part of each period, so it can miss a burst that the counter has (NVIDIA).
  bool spotty = false;
  bool garbled_fraction = false;  // See Note::may_read_low.
};

// Samples further apart than this leave a gap, in which anything may have happened.
inline constexpr double longest_interval = 0.25;

}  // namespace keel::energy
