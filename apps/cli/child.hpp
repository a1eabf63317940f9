// Waiting for a command, a process or a time, with signals.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"

namespace keel::cli {

// While it lives, the signals that would end this process are taken in turn instead. Make it before any
// thread.
class Waiter {
 public:
  Waiter();

  // The errno if the command cannot be started. It inherits streams, environment and ignored signals.
  // With `output`, both of its output streams go there.
  OrErrno<pid_t> start(const std::vector<std::string>& words, std::optional<int> output = std::nullopt) const;
  // Passes signals on until it ends. Gives its exit status, or 128 and the signal that ended it.
  int wait_for_child(pid_t child);

  // These end early on a signal.
  void wait_for_time(std::optional<std::chrono::nanoseconds> time);
  void wait_for_process(pid_t process, std::optional<std::chrono::nanoseconds> at_most);

  // From here on, signals end this process again.
  void let_signals_through() const { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

  // The first signal that asked for an end.
  std::optional<int> interruption() const { return interruption_; }

 private:
  std::optional<siginfo_t> take(std::chrono::nanoseconds time);

  sigset_t taken_{}, before_{};
  std::optional<int> interruption_;
};

bool is_running(pid_t process);

}  // namespace keel::cli
