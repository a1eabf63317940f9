#include "energy/running_total.hpp"

#include <algorithm>
#include <utility>

namespace keel::energy {
namespace {

// A busy machine or another GPU's hang delays samples. Up to this long, the power at both ends stands in.
constexpr double longest_bridged_gap = 5;
constexpr double method_seconds = 2;

}  // namespace

void RunningTotal::add(const Sample& sample) {
  if (window_ == 0) {
    if (!can_begin_with(sample)) return;
    window_ = ledger_.begin("", sample.time);
    older_.time = newer_.time = sample.time;
  } else if (sample.time <= last_.time) {
    return;
  }
  const double gap = sample.time - last_.time;
  if (last_.watts && sample.watts && gap > longest_interval && gap <= longest_bridged_gap) {
    gap_seconds_ += gap;
    gap_joules_ += gap * (*last_.watts + *sample.watts) / 2;
  }
  ledger_.add(0, sample);
  last_ = sample;
}

std::optional<Method> RunningTotal::recent_method(const Tally& tally) {
  if (last_.time - newer_.time >= method_seconds) {
    older_ = std::exchange(newer_, {last_.time, tally.counter_seconds, tally.power_seconds});
  }
  const double counted = std::max(0.0, tally.counter_seconds - older_.counter_seconds);
  const double integrated = std::max(0.0, tally.power_seconds - older_.power_seconds);
  if ((!last_.watts && !last_.joules) || counted + integrated < 1e-3) return std::nullopt;
  return counted > 3 * integrated   ? Method::counter
         : integrated > 3 * counted ? Method::power
                                    : Method::mixed;
}

std::optional<RunningTotal::State> RunningTotal::state() {
  const auto window = ledger_.result(window_, last_.time);
  if (!window) return std::nullopt;
  const Tally& tally = window->tallies[0];
  const double bridged = std::min(tally.unknown_seconds, gap_seconds_);
  // Later samples can correct the latest seconds downwards. The total then waits for the truth to catch up.
  state_.joules =
      std::max(state_.joules, tally.joules + (bridged > 0 ? gap_joules_ * bridged / gap_seconds_ : 0));
  state_.unmeasured_seconds = std::max(state_.unmeasured_seconds, tally.unknown_seconds - bridged);
  state_.method = recent_method(tally);
  state_.asleep = !last_.watts && last_.why == Why::asleep;
  return state_;
}

}  // namespace keel::energy
