#include "base/deadline.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>

namespace keel {
namespace {

using Clock = std::chrono::steady_clock;

// How long waiting jobs stay behind running ones before the number of threads doubles.
constexpr std::chrono::milliseconds patience{10};
constexpr std::size_t most_threads = 256;

std::atomic<int> running_jobs{0};

struct Batch {
  std::function<void(std::size_t)> job;
  std::mutex mutex;
  std::condition_variable finished;
  std::vector<bool> ended;
  std::size_t started = 0;
  std::size_t ended_count = 0;
  Clock::time_point last_start = Clock::now();
  std::exception_ptr failure;
  bool abandoned = false;
};

void work_through(const std::shared_ptr<Batch>& batch) {
  std::unique_lock lock(batch->mutex);
  while (batch->started < batch->ended.size() && !batch->abandoned) {
    const std::size_t index = batch->started++;
    batch->last_start = Clock::now();
    ++running_jobs;
    lock.unlock();
    std::exception_ptr failure;
    bool returned = false;
    try {
      batch->job(index);
      returned = true;
    } catch (const NeverReturned&) {
      returned = false;
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    --running_jobs;
    if (failure) batch->failure = failure;
    batch->ended[index] = returned;
    if (++batch->ended_count == batch->ended.size()) batch->finished.notify_one();
  }
}

}  // namespace

std::vector<bool> run_jobs(std::size_t count, Deadline deadline, std::function<void(std::size_t)> job) {
  const auto batch = std::make_shared<Batch>();
  batch->job = std::move(job);
  batch->ended.resize(count);
  std::vector<std::thread> threads;
  threads.reserve(std::min(count, most_threads));
  const auto add_threads = [&](std::size_t more) {
    try {
      for (; more > 0 && threads.size() < most_threads; --more) threads.emplace_back(work_through, batch);
      return true;
    } catch (const std::system_error&) {
      return false;  // At the limit of processes: go on with the threads that there are.
    }
  };
  if (!deadline || count == 0 || !add_threads(1)) work_through(batch);

  std::unique_lock lock(batch->mutex);
  const auto all_ended = [&] { return batch->ended_count == count; };
  while (deadline && !all_ended()) {
    const bool waiting = batch->started < count;
    const auto until = waiting ? Clock::now() + patience : batch->last_start + *deadline;
    if (batch->finished.wait_until(lock, until, all_ended)) break;
    const std::size_t before = threads.size();
    add_threads(std::min(count - batch->started, before));
    if (threads.size() == before && Clock::now() >= batch->last_start + *deadline) break;
  }
  const bool complete = all_ended();
  batch->abandoned = true;
  std::vector<bool> ended = batch->ended;
  const std::exception_ptr failure = batch->failure;
  lock.unlock();
  for (std::thread& thread : threads) complete ? thread.join() : thread.detach();
  if (failure) std::rethrow_exception(failure);
  return ended;
}

RunningJob::RunningJob() { ++running_jobs; }
RunningJob::~RunningJob() { --running_jobs; }

bool jobs_are_stuck() { return running_jobs > 0; }

}  // namespace keel
