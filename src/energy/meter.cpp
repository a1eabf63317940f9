#include "energy/meter.hpp"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <random>
#include <utility>

#include "base/quiet_thread.hpp"
#include "energy/pace.hpp"

namespace keel::energy {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr double interval_near_a_step = 0.006;
constexpr double keeper_interval = 0.1;
constexpr double stuck_after = 0.08;

}  // namespace

struct Meter::Shared : std::enable_shared_from_this<Shared> {
  // Sensors that one thread reads in turn. Waking a thread costs more than reading eight AMD GPUs, so they
  // share one; NVML takes milliseconds, so each of its GPUs has its own.
  struct Lane {
    std::vector<std::size_t> sensors;
    bool slow = false;
    unsigned turn = 0;  // Rises when a new thread takes over from a stuck one.
    std::optional<double> reading_since;
  };

  Shared(std::vector<Sensor> all, const std::vector<Traits>& traits, Listener on_events)
      : sensors(std::move(all)), listener(std::move(on_events)), ledger(traits), in_read(sensors.size()) {}

  double now() const { return Seconds(Clock::now() - start).count(); }
  bool sleep_until(std::unique_lock<std::mutex>& lock, double time) {
    return !woken.wait_until(lock, start + std::chrono::duration_cast<Clock::duration>(Seconds(time)),
                             [this] { return stopping; });
  }
  template <class Condition>
  std::unique_lock<std::mutex> wait_for(double seconds, Condition condition) {
    std::unique_lock lock(mutex);
    for (const double until = now() + seconds; !condition() && now() < until;) {
      sleep_until(lock, now() + 0.01);
    }
    return lock;
  }

  void start_thread(Lane& lane) {
    quiet_thread([self = shared_from_this(), &lane, turn = ++lane.turn] {
      self->sample(lane, turn);
    }).detach();
    ++threads;
    lane.reading_since.reset();
  }

  Sample read_once(std::unique_lock<std::mutex>& lock, std::size_t index, double before) {
    in_read[index] = true;
    lock.unlock();
    Sample taken{.why = Why::read_failed};
    try {
      const RunningJob job;
      taken = sensors[index].read();
    } catch (const std::exception&) {
      taken.why = Why::read_failed;
    }
    taken.read_seconds = now() - before;
    taken.time = before + taken.read_seconds / 2;
    lock.lock();
    in_read[index] = false;
    if (taken.read_seconds > longest_interval) return {};  // Nobody knows of which moment it speaks.
    ledger.add(index, taken);
    if (listener) events.push_back({Event::Kind::sample, index, taken});
    return taken;
  }

  void sample(Lane& lane, unsigned turn) {
    std::minstd_rand dice(turn);
    Pace pace(lane.sensors.size());
    std::unique_lock lock(mutex);
    for (double next = 0; lane.turn == turn && sleep_until(lock, next);) {
      const double began = now();
      for (std::size_t i = 0; i < lane.sensors.size() && lane.turn == turn; ++i) {
        if (in_read[lane.sensors[i]]) continue;
        lane.reading_since = now();
        pace.note(i, read_once(lock, lane.sensors[i], *lane.reading_since));
        if (lane.turn == turn) lane.reading_since.reset();
      }
      const double interval = pace.interval(began, std::uniform_real_distribution(0.0, 1.0)(dice));
      next = began + std::max(interval, std::min((lane.slow ? 2 : 10) * (now() - began), 0.1));
      if (const auto quiet = lane.slow ? ledger.analysis(lane.sensors.front()).quiet_until() : std::nullopt) {
        if (now() < *quiet + 0.06) next = std::max(*quiet, now() + interval_near_a_step);
      }
    }
    --threads;
    woken.notify_all();
  }

  // Replaces a thread that a GPU holds, so that it costs the others one interval, and hands the events on.
  void keep() {
    std::unique_lock lock(mutex);
    for (bool last = false; !last;) {
      last = !sleep_until(lock, now() + keeper_interval);
      for (Lane& lane : lanes) {
        if (last || lane.sensors.size() < 2 || now() - lane.reading_since.value_or(now()) < stuck_after) {
          continue;
        }
        try {
          start_thread(lane);
        } catch (const std::system_error&) {
          --lane.turn;  // No thread to be had: the old one goes on when it can.
        }
      }
      const std::vector<Event> batch = std::exchange(events, {});
      lock.unlock();
      if (!batch.empty()) listener(batch);
      lock.lock();
    }
  }

  const Clock::time_point start = Clock::now();
  const std::vector<Sensor> sensors;
  const Listener listener;
  std::mutex mutex;  // Never held during a read.
  std::condition_variable woken;
  Ledger ledger;
  std::vector<bool> in_read;
  std::deque<Lane> lanes;
  std::vector<Event> events;
  unsigned threads = 0;
  bool stopping = false;
};

Meter::Meter(std::vector<Sensor> sensors, Listener listener)
    : epoch_(Seconds(std::chrono::system_clock::now().time_since_epoch()).count()) {
  std::vector<Traits> traits;
  for (const Sensor& sensor : sensors) {
    infos_.push_back(sensor.info);
    traits.push_back(sensor.info.traits);
  }
  shared_ = std::make_shared<Shared>(std::move(sensors), traits, std::move(listener));
  const std::lock_guard lock(shared_->mutex);
  Shared::Lane& common = shared_->lanes.emplace_back();
  for (std::size_t i = 0; i < traits.size(); ++i) {
    Shared::Lane& lane = traits[i].spotty ? shared_->lanes.emplace_back() : common;
    lane.slow = traits[i].spotty;
    lane.sensors.push_back(i);
  }
  try {
    for (Shared::Lane& lane : shared_->lanes) {
      if (!lane.sensors.empty()) shared_->start_thread(lane);
    }
    keeper_ = quiet_thread([shared = shared_] { shared->keep(); });
  } catch (...) {
    shared_->stopping = true;
    throw;
  }
}

Meter::~Meter() {
  std::unique_lock lock(shared_->mutex);
  shared_->stopping = true;
  shared_->woken.notify_all();
  shared_->woken.wait_for(lock, Seconds(longest_interval), [this] { return shared_->threads == 0; });
  lock.unlock();
  keeper_.join();
}

void Meter::warm_up() const {
  shared_->wait_for(0.5, [this] { return shared_->ledger.is_warm(); });
}

WindowId Meter::begin(std::string name) {
  const std::lock_guard lock(shared_->mutex);
  const double time = shared_->now();
  const WindowId id = shared_->ledger.begin(name, time);
  if (shared_->listener) shared_->events.push_back({Event::Kind::begin, id, {time}, std::move(name)});
  return id;
}

bool Meter::end(WindowId id) {
  const double time = shared_->now();
  const std::lock_guard lock(shared_->mutex);
  if (!shared_->ledger.end(id, time)) return false;
  if (shared_->listener) shared_->events.push_back({Event::Kind::end, id, {time}});
  return true;
}

std::optional<Window> Meter::result(WindowId id) const {
  const auto lock = shared_->wait_for(2, [&] { return shared_->ledger.has_settled(id, shared_->now()); });
  return shared_->ledger.result(id, shared_->now());
}

bool Meter::forget(WindowId id) {
  const std::lock_guard lock(shared_->mutex);
  return shared_->ledger.forget(id);
}

}  // namespace keel::energy
