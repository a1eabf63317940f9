#include "energy/tally.hpp"

#include <algorithm>
#include <cmath>

namespace keel::energy {
namespace {

constexpr std::size_t most_fallbacks = 256;
// Within a step that is longer than this, the power can be anything, whatever its neighbours show.
constexpr double longest_fine_step = 0.035;
constexpr double longest_wait = 1.5;
constexpr double late_by = 0.025;  // See Analysis::add.

double length_of(Stretch stretch) { return stretch.to - stretch.from; }

void note_fault(Tally& tally, Stretch part, Fault fault) {
  tally.fault_seconds[static_cast<std::size_t>(fault)] += length_of(part);
  if (fault == Fault::none) return;
  if (!tally.fallbacks.empty() && part.from - tally.fallbacks.back().to < 0.05) {
    tally.fallbacks.back().to = part.to;
  } else if (tally.fallbacks.size() < most_fallbacks) {
    tally.fallbacks.push_back(part);
  }
}

}  // namespace

std::optional<Bounded> Tally::bounded() const {
  const double known_seconds = counter_seconds + power_seconds;
  if (known_seconds <= 0) return std::nullopt;
  const double owed = std::abs(rise);
  const double noise = 3.2 * std::sqrt(variance);
  const double short_of = owed * lag.likely;
  const double beyond = owed * (lag.at_most - lag.likely);
  // Smoothing can hide a part of the energy, but not nearly all of it.
  const double known = std::max(joules + rise * lag.likely, 0.1 * joules);
  return Bounded{known + known / known_seconds * unknown_seconds,
                 std::max(std::min(at_least, known), known - below - noise - (rise > 0 ? short_of : beyond)),
                 known + above + noise + (rise > 0 ? beyond : short_of) +
                     std::max(ceiling_watts, known / known_seconds) * unknown_seconds};
}

std::optional<Method> Tally::method() const {
  if (counter_seconds <= 0) return power_seconds > 0 ? std::optional(Method::power) : std::nullopt;
  // A sliver before the counter's first step or after its last is a margin, not a fallback.
  const bool fell_back = !fallbacks.empty() || power_seconds > longest_interval;
  return fell_back && power_seconds > 0 ? Method::mixed : Method::counter;
}

Analysis::Analysis(History history, const Traits& traits)
    : history_(history),
      traits_(traits),
      power_(history, traits),
      counter_(check_counter(history, power_, traits)) {}

PowerCurve::Range Analysis::watts_near(std::size_t index, double reach) const {
  const Step& step = counter_.steps[index];
  PowerCurve::Range range = power_.empty() ? PowerCurve::Range{step.watts(), step.watts()}
                                           : power_.range(step.from - reach, step.to + reach);
  // Over a few steps, as the time of a single one is blurred.
  for (std::size_t first = index - std::min<std::size_t>(index, 4);
       first <= index + 1 && first < counter_.steps.size(); ++first) {
    Step run{counter_.steps[first].from};
    for (std::size_t i = first; i < counter_.steps.size() && counter_.steps[i].fault == Fault::none; ++i) {
      run.to = counter_.steps[i].to;
      run.joules += counter_.steps[i].joules;
      if (run.to - run.from < longest_fine_step) continue;
      range = {std::min(range.least, run.watts()), std::max(range.most, run.watts())};
      break;
    }
  }
  return range;
}

// A step that holds an end of the window also holds a margin, taken to be like the step beyond it.
void Analysis::add_step(Tally& tally, std::size_t index, Stretch part, Stretch window) const {
  const Step& step = counter_.steps[index];
  const double before = std::max(window.from - step.from, 0.0);
  const double after = std::max(step.to - window.to, 0.0);
  const double inside = step.to - step.from - before - after;
  const double share = length_of(part) / inside;
  double joules = step.joules;
  const int ends = (window.from >= step.from ? 1 : 0) + (window.to <= step.to ? 1 : 0);
  if (ends > 0) {
    const auto margin_watts = [&](std::size_t neighbour, double time) {
      const bool sound = neighbour < counter_.steps.size() && counter_.steps[neighbour].fault == Fault::none;
      const bool has_better = !power_.empty() && (counter_.period < longest_fine_step || !sound);
      return has_better ? power_.at(time) : sound ? counter_.steps[neighbour].watts() : step.watts();
    };
    const PowerCurve::Range near = watts_near(index, 0.15);
    const bool fine = step.to - step.from < longest_fine_step;
    const double top = fine ? 1.2 * near.most : ceiling_watts(traits_, near.most);
    const double least_seen = std::min(near.least, watts_near(index, 10).least);
    // Unless an idle GPU has been seen, it may draw far less between bursts than any mean shows.
    const double floor = fine ? 0.8 * near.least : (near.most > 2 * least_seen ? 0.7 : 0.15) * least_seen;
    const double margins =
        before * margin_watts(index - 1, step.from) + after * margin_watts(index + 1, step.to);
    const double low = std::max(floor * inside, step.joules - top * (before + after));
    const double high = std::max(low, std::min(top * inside, step.joules - floor * (before + after)));
    joules = std::clamp(step.joules - margins, std::clamp(0.7 * least_seen * inside, low, high), high);
    const double blurred = ends * (step.blur * near.most + counter_.rounding / 2);
    tally.at_least += 0.3 * floor * length_of(part);
    tally.below += share * (joules - low + blurred);
    tally.above += share * (high - joules + blurred);
  }
  tally.joules += share * joules;
  (step.doubt > 0 ? tally.above : tally.below) += share * joules * 1.2 * std::abs(step.doubt);
  tally.counter_seconds += length_of(part);
  tally.wrapped = tally.wrapped || step.wrapped;
  tally.doubted = tally.doubted || step.doubt != 0;
  tally.unchecked = tally.unchecked || power_.empty();
  if (power_.empty() && step.to - step.from > longest_fine_step) {
    tally.peak_watts = std::max(tally.peak_watts, step.watts());
  }
}

// Between two samples that both have power.
void Analysis::add_sampled(Tally& tally, Stretch part) const {
  const double joules = power_.integral(part.from, part.to);
  tally.joules += joules;
  tally.power_seconds += length_of(part);
  tally.below += power_.rounding() * length_of(part);
  tally.above += power_.rounding() * length_of(part);
}

// A reading stands for a period, so near an end of the window it may belong to either side.
void Analysis::add_ends(Tally& tally, Stretch part, Stretch window) const {
  const double period = power_.period();
  for (const double end : {part.from, part.to}) {
    const double unsure = power_.range(end - period, end + 2 * period).width() * period;
    if (end != window.from && end != window.to) continue;
    tally.below += unsure;
    tally.above += unsure;
  }
  if (length_of(window) < 2 * period) {  // The sensor may not have looked at all.
    const PowerCurve::Range near = power_.range(window.from, window.to + period);
    tally.above += ceiling_watts(traits_, near.most) * length_of(part);
    tally.below += near.most * length_of(part);
  }
}

void Analysis::add_power(Tally& tally, Stretch part, Stretch window, Fault fault) const {
  if (length_of(part) <= 0) return;
  const double served_before = tally.power_seconds;
  auto later = std::ranges::upper_bound(history_, part.from, {}, &Sample::time);
  for (double from = part.from; from < part.to; later += later == history_.end() ? 0 : 1) {
    const Stretch piece{from, later == history_.end() ? part.to : std::min(later->time, part.to)};
    from = piece.to;
    const Sample& left = later == history_.begin() ? *later : *(later - 1);
    const Sample& right = later == history_.end() ? left : *later;
    const bool near = std::max(piece.to, right.time) - std::min(piece.from, left.time) <= longest_interval;
    if (left.watts && right.watts && near) {
      add_sampled(tally, piece);
    } else if ((left.why == Why::asleep && !left.watts) || (right.why == Why::asleep && !right.watts)) {
      tally.asleep_seconds += length_of(piece);
      if (!power_.empty()) tally.above += power_.range(part.from - 5, part.to + 5).least * length_of(piece);
    } else {
      tally.unknown_seconds += length_of(piece);
      if (!left.watts || !right.watts) tally.no_power = left.watts ? right.why : left.why;
    }
    if (right.watts && !right.joules) tally.no_counter = right.why;
    if (fault == Fault::none && right.watts && right.why == Why::stalled) {
      note_fault(tally, piece, Fault::stalled);
    }
  }
  if (tally.power_seconds == served_before) return;
  note_fault(tally, part, fault);
  tally.power_moved = tally.power_moved || power_.range(part.from - 1, part.to + 1).width() > 0;
  tally.variance += power_.variance(part.from, part.to);
  tally.rise += power_.before(part.to) - power_.before(part.from);
  add_ends(tally, part, window);
}

// The power in the step before or after the one that holds that time, if both are sound.
std::optional<double> Analysis::watts_beyond(double time, int direction) const {
  const std::vector<Step>& steps = counter_.steps;
  const auto holder = std::ranges::upper_bound(steps, time, {}, &Step::to);
  if (holder == steps.end() || holder == (direction < 0 ? steps.begin() : steps.end() - 1)) {
    return std::nullopt;
  }
  const Step& beyond = holder[direction];
  return holder->fault == Fault::none && beyond.fault == Fault::none ? std::optional(beyond.watts())
                                                                     : std::nullopt;
}

// NVIDIA's counter shows energy some milliseconds late, so work that ends just before a step spills into the
// next. The window is therefore widened, and the additions are taken off like any margin.
void Analysis::add(Tally& tally, Stretch slice, Stretch window) const {
  for (const auto& [end, guard] : {std::pair{&Stretch::from, -0.008}, std::pair{&Stretch::to, late_by}}) {
    const auto watts = traits_.spotty && slice.*end == window.*end
                           ? watts_beyond(window.*end + guard, guard < 0 ? -1 : 1)
                           : std::nullopt;
    if (!watts) continue;
    slice.*end = window.*end += guard;
    tally.joules -= *watts * std::abs(guard);
    tally.above += *watts * std::abs(guard);
    tally.below += (ceiling_watts(traits_, *watts) - *watts) * std::abs(guard) / 2;
  }
  add_slice(tally, slice, window);
}

// Once the counter has been seen to follow a load that the power did not, the bounds cover its figure too.
void Analysis::allow_for_frozen_power(Tally& tally, Stretch part) const {
  tally.contested =
      (tally.contested || counter_.moves_alone) && power_.range(part.from, part.to).width() == 0;
  if (!tally.contested) return;
  tally.doubted = true;
  for (const Step& step : counter_.steps) {
    const double seconds = std::min(step.to, part.to) - std::max(step.from, part.from);
    const double more =
        std::min(step.watts(), ceiling_watts(traits_, power_.at(step.to))) - power_.at(step.to);
    if (seconds > 0) (more > 0 ? tally.above : tally.below) += 1.1 * std::abs(more) * seconds;
  }
}

void Analysis::add_slice(Tally& tally, Stretch slice, Stretch window) const {
  if (history_.empty()) {
    tally.unknown_seconds += length_of(slice);
    tally.no_power = Why::timed_out;
    return;
  }
  double done = slice.from;
  auto step = std::ranges::upper_bound(counter_.steps, slice.from, {}, &Step::to);
  for (; step != counter_.steps.end() && step->from < slice.to; ++step) {
    const Stretch part{std::max(step->from, slice.from), std::min(step->to, slice.to)};
    add_power(tally, {done, part.from}, window, Fault::none);
    // A run of faulty steps is one stretch of power.
    done = part.to;
    if (step->fault != Fault::none) {
      const Fault fault = step->fault;
      while (step + 1 != counter_.steps.end() && (step + 1)->fault == fault && step->to < slice.to) ++step;
      done = std::min(step->to, slice.to);
      add_power(tally, {part.from, done}, window, fault);
      if (fault == Fault::disagreed) allow_for_frozen_power(tally, {part.from, done});
    } else if (length_of(part) > 0) {
      add_step(tally, static_cast<std::size_t>(step - counter_.steps.begin()), part, window);
    }
  }
  add_power(tally, {done, slice.to}, window, Fault::none);

  if (slice.from == window.from && history_.front().time > window.from - counter_.period) {
    tally.late_start = true;
  }
  const double at_most = std::min(tally.lag.at_most, power_.lag().at_most);
  if (power_.lag().seen_on > tally.lag.seen_on || tally.lag.likely > at_most) tally.lag = power_.lag();
  tally.lag.at_most = at_most;
  tally.lag.likely = std::min(tally.lag.likely, at_most);
  for (auto sample = std::ranges::lower_bound(history_, slice.from, {}, &Sample::time);
       sample != history_.end() && sample->time <= slice.to; ++sample) {
    tally.peak_watts = std::max(tally.peak_watts, sample->watts.value_or(0));
  }
  tally.ceiling_watts = ceiling_watts(traits_, tally.peak_watts);
}

bool Analysis::has_settled(double end) const {
  if (history_.empty()) return false;
  const double waited = history_.back().time - end;
  if (waited >= longest_wait) return true;
  if (waited <= 0) return false;
  const bool has_counter = history_.back().joules.has_value();
  if (has_counter && (counter_.steps.empty() || counter_.steps.back().fault == Fault::none)) {
    // The step that holds the end, and the one after it, which shows the margin.
    const auto sound_after = std::ranges::count_if(
        counter_.steps, [&](const Step& step) { return step.to > end + (traits_.spotty ? late_by : 0); });
    return sound_after >= 2 && waited > 0.03;
  }
  if (power_.empty() || !history_.back().watts) return true;
  // A smoothed reading shows its lag as it decays.
  const bool level = power_.range(end - 0.1, history_.back().time).width() <= 4 * power_.rounding();
  return waited > 3 * power_.period() + (level ? 0 : std::min(4 * power_.lag().at_most, 0.6));
}

bool Analysis::is_warm() const {
  if (history_.empty()) return false;
  const double seconds = history_.back().time - history_.front().time;
  if (!history_.back().joules) return !history_.back().watts || seconds > 0.05;
  return seconds > 0.45 || (counter_.steps.size() >= 3 && seconds > 0.1);
}

std::optional<double> Analysis::quiet_until() const {
  if (counter_.steps.size() < 4 || counter_.period < 0.06 || counter_.steps.back().fault != Fault::none) {
    return std::nullopt;
  }
  return counter_.steps.back().to + counter_.period - std::min(counter_.steps.back().blur, 0.02) - 0.002;
}

}  // namespace keel::energy
