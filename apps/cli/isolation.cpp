#include "cli/isolation.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "base/deadline.hpp"
#include "base/descriptor.hpp"

namespace keel::cli {
namespace {

// Closing a hung GPU's device file can block as well.
constexpr unsigned seconds_for_the_child_to_end = 2;

volatile std::sig_atomic_t reported_status = 0;
volatile std::sig_atomic_t working_child = 0;
volatile std::sig_atomic_t interrupted_from_terminal = 0;
sigset_t ignored_at_start;

// The terminal's signals reach the child by themselves.
void pass_to_the_child(int signal, siginfo_t* about, void* /*context*/) {
  if (about->si_code <= 0) ::kill(working_child, signal);
  if (about->si_code > 0 && signal == SIGINT) interrupted_from_terminal = 1;
}

void start_passing_signals(pid_t child) {
  working_child = child;
  struct sigaction action{};
  action.sa_sigaction = pass_to_the_child;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  for (const int signal : passed_signals) {
    if (!was_ignored(signal)) ::sigaction(signal, &action, nullptr);
  }
}

void close_everything() {
  if (::syscall(SYS_close_range, 0U, ~0U, 0U) == 0) return;
  for (int descriptor = 0; descriptor < 1024; ++descriptor) ::close(descriptor);
}

void leave_on_signal(int signal) { leave_now(128 + signal); }

[[noreturn]] void be_the_child(const std::function<int()>& work, int report, pid_t parent) {
  // The default action would leave the descriptors with the stuck thread.
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
    if (!was_ignored(signal)) (void)std::signal(signal, leave_on_signal);
  }
  (void)std::signal(SIGPWR, leave_on_signal);
  ::prctl(PR_SET_PDEATHSIG, SIGPWR);
  if (::getppid() != parent) leave_on_signal(SIGPWR);

  const int status = work();
  const bool stuck = jobs_are_stuck();
  const std::array message{static_cast<char>(status), static_cast<char>(stuck)};
  (void)write_all(report, {message.data(), message.size()});
  if (!stuck) std::exit(status);
  leave_now(status);
}

[[noreturn]] void wait_for_the_child(pid_t child, int report) {
  std::array<char, 2> message{};
  const bool reported = read_some(report, message) == message.size();
  reported_status = static_cast<unsigned char>(message[0]);
  if (reported && message[1] != 0) ::_exit(reported_status);
  if (reported) {
    (void)std::signal(SIGALRM, [](int /*signal*/) { ::_exit(reported_status); });
    ::alarm(seconds_for_the_child_to_end);
  }
  int status = 0;
  ::waitpid(child, &status, 0);
  // A shell stops its loop only for a child that Ctrl-C really ended.
  if (interrupted_from_terminal != 0 && reported_status == 128 + SIGINT) status = SIGINT;
  if (WIFSIGNALED(status)) {
    (void)std::signal(WTERMSIG(status), SIG_DFL);
    (void)std::raise(WTERMSIG(status));
  }
  ::_exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

}  // namespace

void leave_now(int status) {
  close_everything();
  ::_exit(status);
}

bool was_ignored(int signal) { return ::sigismember(&ignored_at_start, signal) == 1; }

void forget_ignored_signals() { ::sigemptyset(&ignored_at_start); }

void run_isolated(const std::function<int()>& work, bool pass_signals) {
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGPIPE}) {
    struct sigaction action{};
    if (::sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN) {
      ::sigaddset(&ignored_at_start, signal);
    }
  }
  // With a standard stream closed, the next file to be opened would be taken for it.
  for (int stream = 0; stream <= 2; ++stream) {
    if (::fcntl(stream, F_GETFD) < 0) (void)::open("/dev/null", O_RDONLY);
  }
  (void)std::signal(SIGPIPE, SIG_IGN);
  (void)std::signal(SIGCHLD, SIG_DFL);
  std::array<int, 2> ends{};
  const pid_t parent = ::getpid();
  const pid_t child = ::pipe2(ends.data(), O_CLOEXEC) == 0 ? ::fork() : -1;
  if (child < 0) ::_exit(work());  // At the limit of processes, an answer without the safety net beats none.
  ::close(ends[child == 0 ? 0 : 1]);
  if (child == 0) be_the_child(work, ends[1], parent);
  if (pass_signals) start_passing_signals(child);
  wait_for_the_child(child, ends[0]);
}

}  // namespace keel::cli
