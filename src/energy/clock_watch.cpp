#include "energy/clock_watch.hpp"

#include <algorithm>
#include <condition_variable>
#include <random>

#include "base/quiet_thread.hpp"
#include "energy/history.hpp"

namespace keel::energy {
namespace {

using Duration = std::chrono::duration<double>;

// A young region is sampled often, so that a short one has more than a sample or two.
constexpr double quickest_clock_interval = 0.001;
constexpr double slowest_clock_interval = 0.01;

gpu::Clocks no_clocks(Why why) { return gpu::clocks_from({why, why, why, why}); }

}  // namespace

gpu::Clocks read_clocks(const machine::Machine& machine, std::size_t gpu) {
  const auto question = [](gpu::Backend& backend, const gpu::Identity& /*gpu*/) { return backend.clocks(); };
  return machine.ask({gpu}, question).front().value_or(no_clocks(Why::timed_out));
}

struct ClockWatch::Sampler {
  Sampler(const machine::Machine& all, std::size_t index) : machine(all.with_deadline({})), gpu(index) {}

  double now() const { return Duration(std::chrono::steady_clock::now() - start).count(); }

  bool is_wanted() {
    std::erase_if(regions, [](const std::weak_ptr<ClockTally>& held) {
      const Region region = held.lock();
      return !region || !region->wants_samples();
    });
    return !regions.empty();
  }

  // Gives how long the read took.
  double take_sample(std::unique_lock<std::mutex>& lock) {
    const double before = now();
    lock.unlock();
    const gpu::Clocks clocks = [&] {
      const RunningJob job;
      return read_clocks(machine, gpu);
    }();
    const double took = now() - before;
    lock.lock();
    if (took > longest_interval) return took;  // Nobody knows of which moment it speaks.
    for (const std::weak_ptr<ClockTally>& held : regions) {
      if (const Region region = held.lock()) region->add(before + took / 2, clocks);
    }
    sampled.notify_all();
    return took;
  }

  void sample_until_stopped(std::unique_lock<std::mutex>& lock) {
    std::minstd_rand dice(static_cast<unsigned>(gpu) + 1);
    while (true) {
      woken.wait(lock, [this] { return stopping || is_wanted(); });
      if (stopping) return;
      const double seen = latest_begin;
      // However quickly regions follow each other, the driver is left alone for most of the time.
      const double rest = std::clamp(2 * take_sample(lock), quickest_clock_interval, slowest_clock_interval);
      if (woken.wait_for(lock, Duration(rest), [this] { return stopping; })) return;
      // Uneven intervals keep a load with a rhythm from always being seen at the same beat.
      const double interval = std::min((now() - seen) / 10, slowest_clock_interval) *
                              std::uniform_real_distribution(0.75, 1.25)(dice);
      woken.wait_for(lock, Duration(interval - rest), [&] { return stopping || latest_begin != seen; });
    }
  }

  void run() {
    std::unique_lock lock(mutex);
    try {
      sample_until_stopped(lock);
    } catch (const std::exception&) {
      // Out of memory must not end the program; its regions then say that they have no samples.
      if (!lock) lock.lock();
    }
    running = false;
    sampled.notify_all();
  }

  const std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  const machine::Machine machine;
  const std::size_t gpu;
  std::mutex mutex;  // Never held during a read.
  std::condition_variable woken, sampled;
  std::vector<std::weak_ptr<ClockTally>> regions;
  double latest_begin = 0;
  bool running = true, stopping = false;
};

ClockWatch::ClockWatch(const machine::Machine& machine, std::size_t gpu)
    : sampler_(std::make_shared<Sampler>(machine, gpu)) {
  thread_ = quiet_thread([sampler = sampler_] { sampler->run(); });
}

ClockWatch::~ClockWatch() {
  std::unique_lock lock(sampler_->mutex);
  sampler_->stopping = true;
  sampler_->woken.notify_all();
  const bool ended =
      sampler_->sampled.wait_for(lock, Duration(longest_interval), [this] { return !sampler_->running; });
  lock.unlock();
  ended ? thread_.join() : thread_.detach();
}

ClockWatch::Region ClockWatch::begin() {
  const std::lock_guard lock(sampler_->mutex);
  sampler_->is_wanted();  // Drops old regions, as a stuck thread would not.
  sampler_->woken.notify_all();
  sampler_->latest_begin = sampler_->now();
  Region region = std::make_shared<ClockTally>(sampler_->latest_begin);
  sampler_->regions.push_back(region);
  return region;
}

void ClockWatch::end(const Region& region) {
  const std::lock_guard lock(sampler_->mutex);
  region->end(sampler_->now());
}

ClockTotals ClockWatch::totals(const Region& region) const {
  std::unique_lock lock(sampler_->mutex);
  sampler_->sampled.wait_for(lock, Duration(longest_interval), [&] { return !region->is_owed_a_sample(); });
  return region->totals(sampler_->now());
}

}  // namespace keel::energy
