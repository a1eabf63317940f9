#include "energy/power_curve.hpp"

#include <algorithm>
#include <cmath>

namespace keel::energy {

PowerCurve::PowerCurve(History history, const Traits& traits) {
  points_.reserve(history.size());
  bool whole_watts = true;
  for (const Sample& sample : history) {
    if (!sample.watts || (!points_.empty() && sample.time <= points_.back().time)) continue;
    const Point last = points_.empty() ? Point{sample.time, 0, 0} : points_.back();
    points_.push_back({sample.time, *sample.watts,
                       last.area + (sample.time - last.time) * (last.watts + *sample.watts) / 2});
    whole_watts = whole_watts && *sample.watts == std::floor(*sample.watts);
  }
  if (points_.empty()) return;
  rounding_ = whole_watts || traits.garbled_fraction ? 1 : 0.001;
  learn_period(traits);
  bound_lag(traits);
  learn_lag();
}

std::size_t PowerCurve::index_before(double time) const {
  const auto after = std::ranges::upper_bound(points_, time, {}, &Point::time);
  return after == points_.begin() ? 0 : static_cast<std::size_t>(after - points_.begin()) - 1;
}

double PowerCurve::before(double time) const { return points_[index_before(time)].watts; }

double PowerCurve::at(double time) const {
  const std::size_t i = index_before(time);
  if (time <= points_[i].time || i + 1 == points_.size()) return points_[i].watts;
  return std::lerp(points_[i].watts, points_[i + 1].watts,
                   (time - points_[i].time) / (points_[i + 1].time - points_[i].time));
}

double PowerCurve::area_until(double time) const {
  const Point& point = points_[index_before(time)];
  return point.area + (time - point.time) * (point.watts + at(time)) / 2;
}

double PowerCurve::integral(double from, double to) const { return area_until(to) - area_until(from); }

PowerCurve::Range PowerCurve::range(double from, double to) const {
  const std::size_t first = index_before(from);
  const std::size_t last = std::min(index_before(to) + 1, points_.size() - 1);
  const auto [least, most] =
      std::ranges::minmax(std::span(points_).subspan(first, last - first + 1), {}, &Point::watts);
  return {least.watts, most.watts};
}

double PowerCurve::variance(double from, double to) const {
  double sum = 0;
  for (std::size_t i = index_before(from); i + 1 < points_.size() && points_[i].time < to; ++i) {
    const double unseen =
        std::max(period_, std::min(points_[i + 1].time - points_[i].time, longest_interval));
    sum += std::pow((points_[i + 1].watts - points_[i].watts) * unseen, 2) / 12;
  }
  return sum;
}

// The usual short time between changes. A steady load shows none, and a slow one only its own.
void PowerCurve::learn_period(const Traits& traits) {
  constexpr double slowest_sensor = 0.125;
  std::vector<double> gaps;
  std::optional<double> last_change;
  for (std::size_t i = 1; i < points_.size(); ++i) {
    if (points_[i].watts == points_[i - 1].watts) continue;
    if (last_change && points_[i].time - *last_change < slowest_sensor) {
      gaps.push_back(points_[i].time - *last_change);
    }
    last_change = points_[i].time;
  }
  std::ranges::sort(gaps);
  period_ = traits.spotty ? 0.1 : gaps.empty() ? 0.03 : gaps[gaps.size() / 3];
}

// A smoothed reading moves towards the truth at (truth - reading) / lag, and the truth lies between nothing
// and the cap. So every quick change puts a limit on the lag.
void PowerCurve::bound_lag(const Traits& traits) {
  for (std::size_t first = 0; first < points_.size(); ++first) {
    const Point& start = points_[first];
    for (std::size_t last = first + 1; last < std::min(first + 5, points_.size()); ++last) {
      const double change = points_[last].watts - start.watts;
      if (std::abs(change) < 4 * rounding_ || (change > 0 && !traits.cap_watts)) continue;
      const double room =
          change < 0 ? start.watts : std::max(1.3 * traits.cap_watts.value_or(0) - start.watts, 2 * change);
      const double covered = std::min((std::abs(change) - rounding_) / room, 0.9);
      lag_.at_most =
          std::min(lag_.at_most, (points_[last].time - start.time + period_) / -std::log1p(-covered));
    }
  }
}

// The tallest ramp that looks like the answer to a step.
void PowerCurve::learn_lag() {
  const double least_height =
      std::max(0.2 * range(points_.front().time, points_.back().time).width(), 8 * rounding_);
  std::size_t first = 0;
  std::size_t last = 0;
  const auto close_ramp = [&] {
    if (std::abs(points_[last].watts - points_[first].watts) > least_height) weigh_ramp(first, last);
  };
  for (std::size_t i = 1; i < points_.size(); ++i) {
    const double change = points_[i].watts - points_[i - 1].watts;
    if (change == 0) continue;
    const double height = points_[last].watts - points_[first].watts;
    // Noise just before a step is no part of it.
    const bool takes_off = std::abs(height) < least_height / 4 && std::abs(change) > 3 * std::abs(height);
    if (change * height <= 0 || takes_off || points_[i - 1].time - points_[last].time > 2 * period_) {
      close_ramp();
      first = i - 1;
    }
    last = i;
  }
  close_ramp();
}

void PowerCurve::weigh_ramp(std::size_t first, std::size_t last) {
  const Point& start = points_[first];
  const Point& end = points_[last];
  const double height = end.watts - start.watts;
  const double seconds = end.time - start.time;
  const double early = (at(start.time + seconds / 2) - start.watts) / height;
  const double rest = std::max(seconds / 2, 2 * period_);
  const bool levels_off = points_.back().time > end.time + rest &&
                          range(end.time, end.time + rest).width() < 0.1 * std::abs(height);
  const double mean_delay = (end.watts * seconds - (end.area - start.area)) / height;
  if (std::abs(height) <= lag_.seen_on || (!levels_off && early <= 0.52)) return;
  // Of an exponential that was cut off, the two halves give the time constant.
  const double lag =
      levels_off || early > 0.85 ? mean_delay - period_ / 2 : seconds / 2 / std::log(early / (1 - early));
  if (lag > lag_.at_most) return;  // The load's own ramp.
  lag_.likely = std::max(lag, 0.0);
  lag_.seen_on = std::abs(height);
}

}  // namespace keel::energy
