#include "energy/ledger.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace keel::energy {
namespace {

// A stretch is counted for good once this much lies after it, and as much is kept before what is not yet
// counted.
constexpr double context_seconds = 2;
constexpr double slice_seconds = 2;

void add_slice(const Analysis& analysis, Tally& tally, Stretch slice, Stretch window) {
  slice = {std::max(slice.from, window.from), std::min(slice.to, window.to)};
  if (slice.to > slice.from) analysis.add(tally, slice, window);
}

}  // namespace

Ledger::Ledger(const std::vector<Traits>& sensors) {
  for (const Traits& traits : sensors) tracks_.emplace_back().traits = traits;
}

void Ledger::add(std::size_t sensor, const Sample& sample) {
  Track& track = tracks_[sensor];
  if (!track.samples.empty() && sample.time <= track.samples.back().time) return;
  track.samples.push_back(sample);
  const double until = sample.time - context_seconds;
  if (until < std::max(track.counted_until, track.samples.front().time) + slice_seconds) return;

  std::optional<Analysis> seen;
  for (auto& [id, window] : windows_) {
    if (window.span.to <= track.counted_until || window.span.from >= until) continue;
    if (!seen) seen.emplace(analysis(sensor));
    add_slice(*seen, window.tallies[sensor], {track.counted_until, until}, window.span);
  }
  track.counted_until = until;
  // One sample from before stays, so that a gap keeps its start.
  const auto kept = std::ranges::lower_bound(track.samples, until - context_seconds, {}, &Sample::time);
  if (kept != track.samples.begin()) track.samples.erase(track.samples.begin(), kept - 1);
}

WindowId Ledger::begin(std::string name, double time) {
  Window& window = windows_[next_id_];
  window.name = std::move(name);
  window.span.from = time;
  window.tallies.resize(tracks_.size());
  return next_id_++;
}

bool Ledger::end(WindowId id, double time) {
  const auto found = windows_.find(id);
  if (found == windows_.end() || has_ended(id)) return false;
  // Even a window that two readings of the clock cannot tell apart has a length.
  found->second.span.to = std::max(time, found->second.span.from + 1e-7);
  return true;
}

bool Ledger::has_ended(WindowId id) const {
  const auto found = windows_.find(id);
  return found != windows_.end() && std::isfinite(found->second.span.to);
}

bool Ledger::has_settled(WindowId id, double now) const {
  if (!has_ended(id)) return true;
  for (std::size_t sensor = 0; sensor < tracks_.size(); ++sensor) {
    const std::vector<Sample>& samples = tracks_[sensor].samples;
    const bool silent = now - (samples.empty() ? 0 : samples.back().time) > 2 * longest_interval;
    if (!silent && !analysis(sensor).has_settled(windows_.at(id).span.to)) return false;
  }
  return true;
}

std::optional<Window> Ledger::result(WindowId id, double now) const {
  const auto found = windows_.find(id);
  if (found == windows_.end()) return std::nullopt;
  Window window = found->second;
  if (!has_ended(id)) window.span.to = std::max(now, window.span.from + 1e-7);
  for (std::size_t sensor = 0; sensor < tracks_.size(); ++sensor) {
    const Stretch rest{tracks_[sensor].counted_until, window.span.to};
    if (rest.to > rest.from) add_slice(analysis(sensor), window.tallies[sensor], rest, window.span);
  }
  return window;
}

bool Ledger::is_warm() const {
  for (std::size_t sensor = 0; sensor < tracks_.size(); ++sensor) {
    if (!analysis(sensor).is_warm()) return false;
  }
  return true;
}

std::size_t Ledger::samples_held() const {
  std::size_t count = 0;
  for (const Track& track : tracks_) count += track.samples.size();
  return count;
}

}  // namespace keel::energy
