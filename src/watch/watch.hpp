// Follows a machine for as long as a program runs: its GPUs as they come and go, their energy and their
// faults.
#pragma once

#include <chrono>
#include <map>
#include <random>
#include <set>

#include "host/lending_host.hpp"
#include "watch/rest.hpp"
#include "watch/rounds.hpp"

namespace keel::watch {

// For one thread, which calls tick() when it is due. A GPU that hangs delays one call, by the deadline.
class Watch {
 public:
  using Clock = std::chrono::steady_clock;

  struct Manner {
    bool keep_awake = false;    // Every GPU is read all the time, and NVML stays open.
    bool steady_views = false;  // Somebody is looking: NVML stays open, except for a rest.
    bool once = false;          // There will be one view, so it waits for the doctor.
  };

  Watch(std::shared_ptr<host::LendingHost> host, Deadline deadline, Manner manner);

  const machine::Machine& machine() const { return machine_; }
  // From now on only these GPUs, whatever their indices become.
  void choose(const machine::Selection& gpus);

  // Samples energy if it is time to. Gives the time of the next call.
  Clock::time_point tick();
  // Reads everything now.
  View view();

 private:
  struct Track {
    std::optional<energy::RunningTotal> total;
    Rest rest;
    std::size_t number = 0;
    bool found_asleep = false, hung = false, has_counter = false;
  };

  double now() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }
  std::string key_of(std::size_t gpu) const;
  bool uses_nvml(std::size_t gpu) const;
  void take_roll();
  void follow_changes(double if_older_than);
  void end_rests();
  std::vector<std::vector<Reading>> read(const machine::Selection& gpus, bool everything);
  void note(std::size_t gpu, const energy::Sample& sample, std::span<const Reading> pulse);

  Clock::time_point start_ = Clock::now(), next_tick_ = start_;
  std::shared_ptr<host::LendingHost> host_;
  Manner manner_;
  std::optional<std::string> layout_;
  machine::Machine machine_;
  std::optional<std::set<std::string>> chosen_;
  std::map<std::string, Track> all_tracks_;  // A GPU that comes back counts on.
  std::map<std::size_t, Track*> tracks_;     // Of those that are there and chosen, by index.
  std::vector<std::string> notes_;
  Rounds rounds_;
  double layout_seen_ = 0, last_view_ = 0;
  std::weak_ptr<const bool> layout_job_;  // Alive while a late look at the layout is.
  std::minstd_rand dice_{static_cast<unsigned>(start_.time_since_epoch().count())};
};

}  // namespace keel::watch
