// A GPU's load and its firmware's sensors, on a virtual clock, with the true energy known.
#pragma once

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

#include "energy/ledger.hpp"
#include "energy/pace.hpp"

namespace keel::energy::simulation {

enum class Load : std::uint8_t { steady, bursts, phases, wave, noisy };
enum class Defect : std::uint8_t {
  none,
  stuck,
  stalls,
  pauses,
  zero,
  wraps,
  resets,
  wrong_scale,
  unknown_scale,
  outage
};
inline constexpr unsigned load_kinds = 5, defect_kinds = 10;
inline constexpr double tick = 0.0005;

struct Case {
  Load load = Load::steady;
  Defect defect = Defect::none;
  double idle_watts = 35, busy_watts = 250, load_period = 0.2;
  double start = 0.5, seconds = 3, lead = 0.5;  // The meter runs from `lead` before the window.
  double period = 0.001, smoothing = 0, counter_unit = 1.0 / 65536, scale = 1;
  double defect_at = 0.5;  // As a share of the window.
  bool whole_watts = true, spotty = false;
  unsigned seed = 0;
};

struct Outcome {
  double truth = 0;
  Tally tally;
};

// The standard's distributions differ between libraries; its engines do not.
class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}
  double between(double low, double high) {
    return low + (high - low) * (static_cast<double>(engine_()) / 0x1p32);
  }
  double log_between(double low, double high) { return std::exp(between(std::log(low), std::log(high))); }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[engine_() % choices.size()];
  }

 private:
  std::mt19937 engine_;
};

inline Case random_case(unsigned seed) {
  Dice dice(seed);
  Case one;
  one.seed = seed;
  one.defect = static_cast<Defect>(seed % defect_kinds);
  one.load = static_cast<Load>(seed / defect_kinds % load_kinds);
  one.idle_watts = dice.between(8, 120);
  one.busy_watts = one.idle_watts + dice.between(20, 550);
  one.load_period = dice.log_between(0.15, 1.5);
  one.seconds = dice.one_of({0, 1, 1}) == 0 ? dice.log_between(0.05, 2) : dice.between(2, 12);
  one.lead = dice.one_of({0.0, 0.3, 0.5, 2.0});
  one.start = 3 + dice.between(0, 0.1);
  one.period = dice.one_of({0.001, 0.002, 0.005, 0.01, 0.01, 0.02, 0.05, 0.1});
  one.smoothing = dice.one_of({0.0, 0.0, 0.01, 0.025, 0.045, 0.2, 1.0});
  one.counter_unit = dice.one_of({1.0, 0.001, 1.0 / 65536});
  one.scale = dice.one_of({1 / 65536.0, 0.001, 0.5, 2.0, 15.3, 1000.0});
  one.defect_at = dice.between(0.1, 0.8);
  one.whole_watts = dice.one_of({true, true, false});
  return one;
}

class Firmware {
 public:
  explicit Firmware(const Case& one) : case_(one), dice_(one.seed + 1), smoothed_(one.idle_watts) {
    counted_ = one.defect == Defect::wraps ? 0x1p32 * one.counter_unit - one.idle_watts * one.start -
                                                 one.busy_watts * one.seconds * one.defect_at / 2
                                           : 5000;
    next_update_ = dice_.between(0, one.period);
  }

  void run_until(double time) {
    for (; now_ + tick <= time; now_ += tick) {
      const double into = (now_ + tick / 2 - case_.start) / case_.seconds;
      const bool inside = into >= 0 && into < 1;
      const double watts = (inside ? busy_watts(now_ - case_.start) : case_.idle_watts) * (1 + ripple_);
      if (inside) truth_ += watts * tick;
      smoothed_ += (watts - smoothed_) * (case_.smoothing > 0 ? -std::expm1(-tick / case_.smoothing) : 1);
      const bool struck = into >= case_.defect_at;
      const bool frozen = case_.defect == Defect::stuck || (case_.defect == Defect::stalls && struck) ||
                          (case_.defect == Defect::pauses && struck && now_ < strike() + 0.7);
      if (!frozen) counted_ += watts * tick;
      if (case_.defect == Defect::resets && struck && !std::exchange(was_reset_, true)) counted_ = 0;
      if (now_ >= next_update_) publish();
    }
  }

  Sample read() const {
    Sample sample{now_, 0, watts_, joules_};
    if (case_.defect == Defect::zero || case_.defect == Defect::unknown_scale) sample.joules.reset();
    if (case_.defect == Defect::unknown_scale) sample.why = Why::unknown_scale;
    if (case_.defect == Defect::outage && now_ > strike() && now_ < strike() + 0.4) {
      sample = {now_, 0, {}, {}, Why::in_reset};
    }
    return sample;
  }
  double truth() const { return truth_; }

 private:
  double strike() const { return case_.start + case_.seconds * case_.defect_at; }

  double busy_watts(double time) {
    const double span = case_.busy_watts - case_.idle_watts;
    const double turns = time / case_.load_period;
    if (time >= next_level_) {
      level_ = dice_.between(0.2, 1);
      next_level_ = time + (case_.load == Load::noisy ? dice_.between(0.01, 0.06)
                                                      : case_.load_period * dice_.between(0.5, 2));
    }
    switch (case_.load) {
      case Load::steady: return case_.busy_watts;
      case Load::bursts: return turns - std::floor(turns) < 0.6 ? case_.busy_watts : case_.idle_watts;
      case Load::phases: return case_.idle_watts + span * level_;
      case Load::wave: return case_.idle_watts + span * (0.7 + 0.3 * std::sin(6.283 * turns));
      case Load::noisy: return case_.idle_watts + span * (0.6 + 0.4 * level_);
    }
    return 0;
  }

  void publish() {
    next_update_ += case_.period;
    ripple_ = dice_.between(-0.02, 0.02);
    watts_ = case_.whole_watts ? std::round(smoothed_) : smoothed_;
    double count = std::floor(counted_ / case_.counter_unit);
    if (case_.defect == Defect::wraps) count = std::fmod(count, 0x1p32);
    joules_ = count * case_.counter_unit * (case_.defect == Defect::wrong_scale ? case_.scale : 1);
  }

  Case case_;
  Dice dice_;
  double now_ = 0, next_update_ = 0, next_level_ = 0, level_ = 1, ripple_ = 0;
  double smoothed_, counted_ = 0, truth_ = 0, watts_ = 0, joules_ = 0;
  bool was_reset_ = false;
};

// Samples as the meter does, until the ledger says that the window has settled.
inline Outcome simulate(const Case& one) {
  Firmware firmware(one);
  Dice dice(one.seed + 2);
  Ledger ledger({Traits{one.busy_watts * 1.1, one.spotty, false}});
  const double end = one.start + one.seconds;
  Pace pace(dice.one_of({1U, 8U}));
  std::optional<WindowId> id;
  for (double time = one.start - one.lead + dice.between(0, 0.002);;
       time += pace.interval(time, dice.between(0, 1))) {
    if (!id && time >= one.start) id = ledger.begin("", one.start);
    if (time >= end) ledger.end(id.value(), end);
    firmware.run_until(time);
    ledger.add(0, firmware.read());
    pace.note(0, firmware.read());
    if (time >= end && ledger.has_settled(*id, time)) {
      return {firmware.truth(), ledger.result(*id, time)->tallies[0]};
    }
  }
}

}  // namespace keel::energy::simulation
