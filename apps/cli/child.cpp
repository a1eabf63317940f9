#include "cli/child.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "base/user_file.hpp"
#include "cli/isolation.hpp"

namespace keel::cli {
namespace {

using Steady = std::chrono::steady_clock;
using namespace std::chrono_literals;

}  // namespace

Waiter::Waiter() {
  ::sigemptyset(&taken_);
  ::sigaddset(&taken_, SIGCHLD);
  for (const int signal : passed_signals) {
    if (!was_ignored(signal)) ::sigaddset(&taken_, signal);
  }
  ::pthread_sigmask(SIG_BLOCK, &taken_, &before_);
}

OrErrno<pid_t> Waiter::start(const std::vector<std::string>& words, std::optional<int> output) const {
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    if (output) ::posix_spawn_file_actions_adddup2(&actions, *output, stream);
  }
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t defaults;
  ::sigemptyset(&defaults);
  if (!was_ignored(SIGPIPE)) ::sigaddset(&defaults, SIGPIPE);
  ::posix_spawnattr_setsigdefault(&attributes, &defaults);
  ::posix_spawnattr_setsigmask(&attributes, &before_);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
  pid_t child = 0;
  const auto spawn = [&](std::vector<std::string> line) {
    std::vector<char*> pointers(line.size() + 1);
    std::ranges::transform(line, pointers.begin(), [](std::string& word) { return word.data(); });
    return ::posix_spawnp(&child, pointers.front(), &actions, &attributes, pointers.data(), environ);
  };
  int code = spawn(words);
  if (code == ENOEXEC) {  // A script without a first line that names its shell, which env would run too.
    std::vector<std::string> line{"/bin/sh", "-c", R"(exec "$0" "$@")"};
    line.insert(line.end(), words.begin(), words.end());
    code = spawn(line);
  }
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  return code == 0 ? OrErrno<pid_t>(child) : errno_of(code);
}

std::optional<siginfo_t> Waiter::take(std::chrono::nanoseconds time) {
  time = std::max(time, 0ns);
  const timespec limit{time / 1s, (time % 1s).count()};
  siginfo_t signal{};
  if (::sigtimedwait(&taken_, &signal, &limit) < 0 || signal.si_signo == SIGCHLD) return std::nullopt;
  if (!interruption_ && signal.si_signo != SIGUSR1 && signal.si_signo != SIGUSR2) {
    interruption_ = signal.si_signo;
  }
  return signal;
}

int Waiter::wait_for_child(pid_t child) {
  int status = 0;
  std::map<int, Steady::time_point> came_directly;
  while (::waitpid(child, &status, WNOHANG) == 0) {
    const auto signal = take(1h);
    if (!signal) continue;
    // One that did not come through our parent went to the whole group, the command included. The parent's
    // copy of it follows.
    if (signal->si_code > 0 || signal->si_pid != ::getppid()) {
      came_directly[signal->si_signo] = Steady::now();
    } else if (Steady::now() > came_directly[signal->si_signo] + 250ms) {
      ::kill(child, signal->si_signo);
    }
  }
  take(0s);
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

void Waiter::wait_for_time(std::optional<std::chrono::nanoseconds> time) {
  const auto until = time ? Steady::now() + *time : Steady::time_point::max();
  do {
    if (!interruption_) take(std::min<std::chrono::nanoseconds>(until - Steady::now(), 1h));
  } while (!interruption_ && Steady::now() < until);
}

void Waiter::wait_for_process(pid_t process, std::optional<std::chrono::nanoseconds> at_most) {
  const auto until = at_most ? Steady::now() + *at_most : Steady::time_point::max();
  while (!interruption_ && Steady::now() < until && is_running(process)) take(10ms);
}

bool is_running(pid_t process) {
  // One that has ended but was not yet collected can still be signalled.
  const std::string state = read_input(formatted("/proc/{}/stat", process), 4096).value_or("");
  const std::size_t end_of_name = state.rfind(") ");
  if (end_of_name != std::string::npos && state.substr(end_of_name).starts_with(") Z")) return false;
  return ::kill(process, 0) == 0 || errno == EPERM;
}

}  // namespace keel::cli
