// Work on several devices, any of which may never answer.
#pragma once

#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace keel {

// How long one job may take. With none, jobs run on the caller's thread and may block it.
using Deadline = std::optional<std::chrono::milliseconds>;

// Thrown where a recording stands in for a call that never returned. The job then counts as late, at once.
struct NeverReturned : std::exception {
  const char* what() const noexcept override {
    return "a read never returned when this machine was recorded";
  }
};

// Runs job(0) to job(count - 1), and tells which of them ended in time. They run one after another on one
// thread until one is slow; the rest then go to more threads, so stuck jobs cost one deadline together.
std::vector<bool> run_jobs(std::size_t count, Deadline deadline, std::function<void(std::size_t)> job);

// As above, with each job's result. A late job is left running: it must own whatever it uses.
template <class Job>
auto within(Deadline deadline, std::size_t count, Job job) {
  using Results = std::vector<std::optional<decltype(job(count))>>;
  const auto slots = std::make_shared<Results>(count);
  const std::vector<bool> ended =
      run_jobs(count, deadline, [slots, job = std::move(job)](std::size_t i) { (*slots)[i] = job(i); });
  Results results(count);
  for (std::size_t i = 0; i < count; ++i) {
    if (ended[i]) results[i] = std::move((*slots)[i]);
  }
  return results;
}

template <class Job>
auto within(Deadline deadline, Job job) {
  return std::move(within(deadline, 1, [job = std::move(job)](std::size_t) { return job(); }).front());
}

// Marks a call into a driver on a thread of the caller's own, for jobs_are_stuck().
struct RunningJob {
  RunningJob();
  RunningJob(const RunningJob&) = delete;
  RunningJob& operator=(const RunningJob&) = delete;
  ~RunningJob();
};

// Whether a late job is still running. The kernel may hold such a thread for good, and with it the
// exit of the process.
bool jobs_are_stuck();

}  // namespace keel
