// Samples sensors in the background, for any number of windows.
#pragma once

#include <chrono>
#include <memory>
#include <thread>

#include "energy/ledger.hpp"
#include "energy/sensors.hpp"

namespace keel::energy {

// What a trace is made of.
struct Event {
  enum class Kind : std::uint8_t { sample, begin, end };
  Kind kind = Kind::sample;
  std::uint64_t number = 0;  // Of the sensor or the window.
  Sample sample{};           // Its time is the event's.
  std::string name{};        // Of a window that begins.
};

// Safe to use from any thread. Times are seconds since it was made.
class Meter {
 public:
  // Called on one of the meter's threads, ten times a second, with nothing locked.
  using Listener = std::function<void(std::span<const Event>)>;

  explicit Meter(std::vector<Sensor> sensors, Listener listener = {});
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;
  // Leaves a thread that is stuck in a driver behind.
  ~Meter();

  const std::vector<SensorInfo>& sensors() const { return infos_; }
  // Seconds since 1970 at which it was made.
  double epoch() const { return epoch_; }

  // Waits, for half a second at most, until each sensor's period is known.
  void warm_up() const;

  // Neither waits for a sample.
  WindowId begin(std::string name);
  bool end(WindowId id);

  // Waits until the sensors have reported on the window's end: two of their periods, and 2 s at most. Of a
  // window that is still open, gives the figures so far.
  std::optional<Window> result(WindowId id) const;
  bool forget(WindowId id);

 private:
  struct Shared;
  std::vector<SensorInfo> infos_;
  double epoch_;
  std::shared_ptr<Shared> shared_;
  std::thread keeper_;
};

}  // namespace keel::energy
