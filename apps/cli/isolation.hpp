#pragma once

#include <array>
#include <csignal>
#include <functional>

namespace keel::cli {

// Runs `work` and exits with its status, even if it leaves a thread stuck in the kernel.
//
// A process cannot end while one of its threads waits in a driver that never wakes it. So the work is done
// in a child, which can be left behind. It lets go of the caller's pipes first.
// With `pass_signals`, those that a process sends go on to the child, which decides when to end.
[[noreturn]] void run_isolated(const std::function<int()>& work, bool pass_signals);

inline constexpr std::array passed_signals{SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                           SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU};
// Whether gpukeel was started with that signal ignored, as under nohup.
bool was_ignored(int signal);
// For a process that leaves its starter behind.
void forget_ignored_signals();

// Ends the work at once, even with a thread stuck in a driver. Safe in a signal handler.
[[noreturn]] void leave_now(int status);

}  // namespace keel::cli
