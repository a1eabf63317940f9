// Windows over the samples of several sensors. It has no clock and no thread, so a live meter, a saved trace
// and a simulation all give it the same calls. Its memory does not grow with time.
#pragma once

#include <limits>
#include <map>
#include <string>
#include <vector>

#include "energy/tally.hpp"

namespace keel::energy {

using WindowId = std::uint64_t;

struct Window {
  std::string name;
  Stretch span{0, std::numeric_limits<double>::infinity()};
  std::vector<Tally> tallies;  // For each sensor.
};

class Ledger {
 public:
  explicit Ledger(const std::vector<Traits>& sensors);

  // A sensor's samples come in the order of their times.
  void add(std::size_t sensor, const Sample& sample);

  WindowId begin(std::string name, double time);
  // False if there is no such window, or it has ended before.
  bool end(WindowId id, double time);
  bool has_ended(WindowId id) const;
  // A sensor that has been silent for a while is not waited for.
  bool has_settled(WindowId id, double now) const;
  // The window up to its end, or up to `now` if it is still open.
  std::optional<Window> result(WindowId id, double now) const;
  bool forget(WindowId id) { return windows_.erase(id) > 0; }

  bool is_warm() const;
  Analysis analysis(std::size_t sensor) const { return {tracks_[sensor].samples, tracks_[sensor].traits}; }
  std::size_t samples_held() const;

 private:
  struct Track {
    Traits traits;
    std::vector<Sample> samples;
    double counted_until = -std::numeric_limits<double>::infinity();  // For all windows.
  };

  std::vector<Track> tracks_;
  std::map<WindowId, Window> windows_;
  WindowId next_id_ = 1;
};

}  // namespace keel::energy
