#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "energy/history.hpp"

namespace keel::energy {

// How often a thread reads its sensors. The rate has a ceiling, as real reads cost kernel time: at 2 ms,
// eight MI355X take half a core.
class Pace {
 public:
  explicit Pace(std::size_t sensors)
      : levels_(sensors), quick_(std::clamp(0.002 * static_cast<double>(sensors), 0.01, 0.016)) {}

  void note(std::size_t sensor, const Sample& sample) {
    double& level = levels_[sensor];
    if (!sample.watts || std::abs(*sample.watts - level) <= 0.1 * level + 1) return;
    if (level > 0) last_change_ = sample.time;
    level = *sample.watts;
  }

  // While no power moves, more samples would tell nothing new. `chance` is from 0 to 1: uneven intervals keep
  // a load with a rhythm from always being seen at the same beat.
  double interval(double now, double chance) const {
    return (now - last_change_ < 2 ? quick_ : 1.5 * quick_) * (0.75 + chance / 2);
  }

 private:
  std::vector<double> levels_;
  double quick_;
  double last_change_ = -1e9;
};

}  // namespace keel::energy
