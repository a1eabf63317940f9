// The energy of one window on one sensor, added up slice by slice.
#pragma once

#include <array>
#include <vector>

#include "energy/counter_check.hpp"

namespace keel::energy {

enum class Method : std::uint8_t { counter, power, mixed };

struct Bounded {
  double joules = 0, low = 0, high = 0;
};

struct Stretch {
  double from = 0, to = 0;
};

struct Tally {
  double joules = 0;
  double below = 0, above = 0;  // How far the truth can be from that, beside the next two.
  double at_least = 0;
  double variance = 0;
  double rise = 0;  // By how much the power rose while it served. A smoothed figure still owes lag x rise.
  Lag lag;

  double counter_seconds = 0, power_seconds = 0, asleep_seconds = 0, unknown_seconds = 0;
  std::array<double, fault_kinds> fault_seconds{};
  std::vector<Stretch> fallbacks;  // Where a faulty counter gave way to power. The first 256.
  double peak_watts = 0, ceiling_watts = 0;
  bool wrapped = false, unchecked = false, doubted = false, late_start = false, contested = false;
  bool power_moved = false;
  std::optional<Why> no_power, no_counter;

  std::optional<Bounded> bounded() const;
  std::optional<Method> method() const;
};

// What a history says, ready for any number of windows.
class Analysis {
 public:
  Analysis(History history, const Traits& traits);

  // Adds a slice of a window. Slices meet without loss; only the window's own ends are uncertain.
  void add(Tally& tally, Stretch slice, Stretch window) const;

  // Whether later samples could still change a window that ends then by much.
  bool has_settled(double end) const;
  // Whether a window that starts now would have all that it needs before it.
  bool is_warm() const;
  // Until when a slow counter will not move.
  std::optional<double> quiet_until() const;

 private:
  void add_slice(Tally& tally, Stretch slice, Stretch window) const;
  std::optional<double> watts_beyond(double time, int direction) const;
  void allow_for_frozen_power(Tally& tally, Stretch part) const;
  void add_step(Tally& tally, std::size_t index, Stretch part, Stretch window) const;
  void add_power(Tally& tally, Stretch part, Stretch window, Fault fault) const;
  void add_sampled(Tally& tally, Stretch part) const;
  void add_ends(Tally& tally, Stretch part, Stretch window) const;
  PowerCurve::Range watts_near(std::size_t index, double reach) const;

  History history_;
  Traits traits_;
  PowerCurve power_;
  CheckedCounter counter_;
};

}  // namespace keel::energy
