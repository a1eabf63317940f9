#include "energy/counter_check.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace keel::energy {
namespace {

constexpr double tolerance = 0.07;  // Two honest sensors differ by a few percent.
constexpr double shortest_group = 0.25;
constexpr double most_watts = 3000;
constexpr double slowest_counter = 0.3;

enum class Verdict : std::uint8_t { open, agrees, disagrees };

class CounterCheck {
 public:
  CounterCheck(History history, const PowerCurve& power, const Traits& traits)
      : power_(power), traits_(traits) {
    for (const Sample& sample : history) {
      if (sample.joules) samples_.push_back(&sample);
      if (sample.why == Why::asleep && !sample.watts) naps_.push_back(sample.time);
    }
  }

  CheckedCounter run() {
    if (samples_.size() < 2) return {};
    find_steps();
    if (!power_.empty()) compare_with_power();
    return std::move(counter_);
  }

 private:
  // A change happened after the start of the read before it, and before the end of the read that showed it.
  void find_steps() {
    std::vector<Step>& steps = counter_.steps;
    const bool whole = std::ranges::all_of(
        samples_, [](const Sample* one) { return *one->joules == std::floor(*one->joules); });
    counter_.rounding = whole ? 1 : 0.001;
    std::vector<double> values_before;
    std::vector<double> own_blurs;
    double from = samples_.front()->time;
    double blur = 0;
    for (std::size_t i = 1; i < samples_.size(); ++i) {
      const Sample& earlier = *samples_[i - 1];
      const Sample& later = *samples_[i];
      if (later.joules == earlier.joules || later.time <= earlier.time) continue;
      // After a gap, the value is as fresh as any other.
      const bool gap = later.time - earlier.time > longest_interval;
      const double span = !gap ? later.time - earlier.time : traits_.spotty ? 0.1 : 0.02;
      const double own_blur = (span + later.read_seconds) / 2;
      steps.push_back(
          {from, later.time - span / 2, std::max(blur, own_blur), *later.joules - *earlier.joules});
      steps.back().seen_still = earlier.time - from;
      values_before.push_back(*earlier.joules);
      own_blurs.push_back(own_blur);
      from = steps.back().to;
      blur = own_blur;
    }
    learn_period();
    if (traits_.spotty) put_on_a_grid(own_blurs);
    if (!steps.empty()) from = steps.back().to;
    if (!steps.empty()) {  // The first value is up to a period older than its read.
      steps.front().from = std::min(steps.front().from, steps.front().to - counter_.period);
      steps.front().blur += counter_.period / 2;
    }
    for (std::size_t i = 0; i < steps.size(); ++i) judge_step(steps[i], values_before[i]);
    const Step tail{from, samples_.back()->time, blur, 0, Fault::stalled};
    if (has_stalled(tail)) steps.push_back(tail);
    // It may have stopped partway through the step before, so neither neighbour is trusted.
    for (std::size_t i = 0; i < steps.size(); ++i) {
      if (steps[i].fault != Fault::stalled) continue;
      if (i > 0 && steps[i - 1].fault == Fault::none) steps[i - 1].fault = Fault::stalled;
      if (i + 1 < steps.size() && steps[i + 1].fault == Fault::none) steps[++i].fault = Fault::stalled;
    }
  }

  void learn_period() {
    std::vector<double> lengths;
    for (std::size_t i = counter_.steps.size() > 1 ? 1 : 0; i < counter_.steps.size(); ++i) {
      lengths.push_back(counter_.steps[i].to - counter_.steps[i].from);
    }
    if (lengths.empty()) return;
    std::ranges::sort(lengths);
    counter_.period = std::min(lengths[(lengths.size() - 1) / 2], slowest_counter);
  }

  // NVIDIA's counter moves to a strict beat, so the changes around one tell its time better than its own
  // reads do.
  void put_on_a_grid(const std::vector<double>& blurs) {
    constexpr std::size_t reach = 4;
    std::vector<Step>& steps = counter_.steps;
    const std::vector<Step> seen = steps;
    if (seen.size() < 3 || counter_.period < 0.06) return;
    const double span = seen.back().to - seen.front().to;
    const double beat =
        seen.size() > 10 ? span / std::max(std::round(span / counter_.period), 1.0) : counter_.period;
    double last_blur = blurs.front();
    for (std::size_t i = 0; i < seen.size(); ++i) {
      double shift = 0;
      double weights = 0;
      double blur = blurs[i];
      for (std::size_t j = i - std::min(i, reach); j < std::min(i + reach + 1, seen.size()); ++j) {
        const double off = std::remainder(seen[j].to - seen[i].to, beat);
        if (std::abs(off) > blurs[i] + blurs[j]) continue;
        shift += off / (blurs[j] * blurs[j]);
        weights += 1 / (blurs[j] * blurs[j]);
        blur = std::min(blur, 2 * blurs[j]);
      }
      if (i > 0) steps[i].from = steps[i - 1].to;
      steps[i].to =
          std::max(seen[i].to + std::clamp(shift / weights, -blurs[i], blurs[i]), steps[i].from + 1e-6);
      steps[i].blur = std::max(std::exchange(last_blur, blur), blur);
    }
  }

  // Long for this counter, and not because the power is low and its unit large.
  bool has_stalled(const Step& step) const {
    const double seconds = step.to - step.from;
    const double usual = counter_.period > 0 ? counter_.period : slowest_counter / 2.5;
    if (seconds < 1.8 * usual + 2 * std::min(step.blur, usual)) return false;
    if (power_.empty()) return step.joules == 0 || step.seen_still > 8 * usual;
    // Across a gap the power is a guess, and the counter the only witness.
    if (step.joules > 0 && step.seen_still < usual && seconds > longest_interval) return false;
    double expected = power_.integral(step.from, step.to);
    // Just after a load, a smoothed reading is still high while a coarse counter already crawls.
    if (seconds < slowest_counter) {
      expected -= std::max(power_.at(step.from) - power_.at(step.to), 0.0) * power_.lag().at_most;
    }
    return step.joules + 2 * counter_.rounding < (seconds > 8 * usual ? 0.8 : 0.55) * expected;
  }

  void judge_step(Step& step, double value_before) const {
    const double most = most_watts * (step.to - step.from + 2 * step.blur) + counter_.rounding;
    // 32 bits of joules (MI100), of millijoules (RDNA2) or of 2^-16 J.
    for (const double span : {0x1p32, 0x1p32 / 1000, 0x1p16}) {
      if (step.joules < 0 && value_before < span && step.joules + span > 0 && step.joules + span < most) {
        step.joules += span;
        step.wrapped = true;
      }
    }
    const auto nap = std::ranges::lower_bound(naps_, step.from);
    if (step.joules < 0) {
      step.fault = Fault::reset;
    } else if (step.joules > most) {
      step.fault = Fault::jumped;
    } else if (has_stalled(step) || (nap != naps_.end() && *nap < step.to)) {
      step.fault = Fault::stalled;
    }
  }

  static bool spans_a_gap(const Step& step) {
    return step.to - step.from - step.seen_still > longest_interval;
  }

  struct Comparison {
    Verdict verdict = Verdict::open;
    double counted = 0, integrated = 0;
  };

  Comparison compare(std::span<const Step> steps) const {
    Comparison result;
    double seconds = 0;
    double blur = 0;
    double ends = 0;
    bool running = false;
    for (const Step& step : steps) {
      const bool sound = (step.fault == Fault::none || step.fault == Fault::disagreed) && !spans_a_gap(step);
      ends += sound && !running ? 2 : 0;
      running = sound;
      if (!sound) continue;
      result.counted += step.joules;
      result.integrated += power_.integral(step.from, step.to);
      seconds += step.to - step.from;
      blur = std::max(blur, step.blur);
    }
    if (seconds == 0) return result;
    const double from = steps.front().from;
    const double to = steps.back().to;
    const PowerCurve::Range range = power_.range(from - power_.period(), to + power_.period());
    const double apart = std::abs(result.counted - result.integrated);
    if (traits_.spotty) {
      const bool possible = result.counted > 0.25 * range.least * seconds &&
                            result.counted < ceiling_watts(traits_, range.most) * (seconds + 2 * blur);
      result.verdict = possible ? Verdict::agrees : Verdict::disagrees;
      return result;
    }
    const double close = tolerance * result.integrated + power_.rounding() * seconds + counter_.rounding +
                         ends / 2 * blur * range.most;
    const double far =
        close + ends / 2 * (range.width() + power_.rounding()) * (power_.lag().at_most + power_.period()) +
        3 * std::sqrt(power_.variance(from, to));
    if (apart <= close && far < 0.3 * result.integrated) result.verdict = Verdict::agrees;
    if (apart > far) result.verdict = Verdict::disagrees;
    return result;
  }

  // Group by group, so that a counter that goes wrong is caught there. While the load changes, smoothing
  // alone can part the two; such a group takes the verdict of the nearest one that has any.
  void compare_with_power() {
    std::vector<std::span<Step>> groups;
    const std::span<Step> all = counter_.steps;
    for (std::size_t first = 0, i = 0; i < all.size(); ++i) {
      const bool full = all[i].to - all[first].from >= shortest_group && i - first >= 2;
      if (i + 1 < all.size() && (!full || all.back().to - all[i].to < shortest_group / 2)) continue;
      groups.push_back(all.subspan(first, i + 1 - first));
      first = i + 1;
    }
    if (groups.empty()) return;
    std::vector<Verdict> verdicts;
    verdicts.reserve(groups.size());
    for (const std::span<Step> group : groups) verdicts.push_back(compare(group).verdict);
    const Comparison overall = compare(all);
    const PowerCurve::Range range = power_.range(all.front().from, all.back().to);
    counter_.moves_alone = range.width() == 0 && std::ranges::count(verdicts, Verdict::agrees) > 0 &&
                           std::ranges::count(verdicts, Verdict::disagrees) > 0;
    // Too little to condemn it, but under a steady load too much to be chance.
    const bool lasting = all.back().to - all.front().from > 2 && range.width() < 0.2 * range.most &&
                         std::abs(overall.counted - overall.integrated) >
                             (traits_.spotty ? 0.2 : 0.05) * overall.integrated +
                                 (all.back().to - all.front().from) * power_.rounding();
    for (std::size_t i = 0; i < groups.size(); ++i) {
      Verdict verdict = verdicts[i];
      for (std::size_t away = 1; verdict == Verdict::open && away < groups.size(); ++away) {
        if (i >= away) verdict = verdicts[i - away];
        if (verdict != Verdict::disagrees && i + away < groups.size() &&
            verdicts[i + away] != Verdict::open) {
          verdict = verdicts[i + away];
        }
      }
      if (verdict == Verdict::open) verdict = overall.verdict;
      const double doubt = (verdict == Verdict::open || lasting) && overall.counted > 0
                               ? overall.integrated / overall.counted - 1
                               : 0;
      const bool wrong =
          verdict == Verdict::disagrees || (verdict == Verdict::open && std::abs(doubt) > 0.35);
      for (Step& step : groups[i]) {
        if (step.fault == Fault::none && wrong &&
            !(spans_a_gap(step) && overall.verdict != Verdict::disagrees)) {
          step.fault = Fault::disagreed;
        }
        if (lasting || std::abs(doubt) > tolerance) step.doubt = doubt;
      }
    }
  }

  const PowerCurve& power_;
  const Traits& traits_;
  std::vector<const Sample*> samples_;
  std::vector<double> naps_;
  CheckedCounter counter_;
};

}  // namespace

double ceiling_watts(const Traits& traits, double highest_seen) {
  // A cap holds on average; for a moment a GPU goes well above it.
  return std::max(1.3 * highest_seen,
                  traits.cap_watts ? 1.3 * *traits.cap_watts : std::max(3 * highest_seen, 400.0));
}

CheckedCounter check_counter(History history, const PowerCurve& power, const Traits& traits) {
  return CounterCheck(history, power, traits).run();
}

}  // namespace keel::energy
