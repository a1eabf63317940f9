// Power over time, as a sensor reported it, and what that shows about the sensor.
#pragma once

#include <vector>

#include "energy/history.hpp"

namespace keel::energy {

// How far a smoothed reading runs behind the truth.
struct Lag {
  double likely = 0;
  double seen_on = 0;    // The height of the ramp that showed it, in watts.
  double at_most = 1.5;  // APUs smooth over a second.
};

class PowerCurve {
 public:
  PowerCurve(History history, const Traits& traits);

  bool empty() const { return points_.empty(); }
  // These need a curve that is not empty. Beyond its ends it stays level.
  double at(double time) const;
  double integral(double from, double to) const;
  double before(double time) const;  // The last reading up to then.

  struct Range {
    double least = 0, most = 0;
    double width() const { return most - least; }
  };
  Range range(double from, double to) const;

  // The variance of the integral, from not knowing when between two samples the power changed.
  double variance(double from, double to) const;

  double period() const { return period_; }      // How long a value stands.
  double rounding() const { return rounding_; }  // In watts.
  Lag lag() const { return lag_; }

 private:
  struct Point {
    double time, watts, area;
  };
  std::size_t index_before(double time) const;
  double area_until(double time) const;
  void learn_period(const Traits& traits);
  void learn_lag();
  void bound_lag(const Traits& traits);
  void weigh_ramp(std::size_t first, std::size_t last);

  std::vector<Point> points_;
  double period_ = 0, rounding_ = 0;
  Lag lag_;
};

}  // namespace keel::energy
