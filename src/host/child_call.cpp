#include "host/child_call.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <thread>

#include "base/descriptor.hpp"

namespace keel::host {
namespace {

constexpr char end_of_answer = '\0';

// It keeps none of the parent's descriptors or handlers, prints nothing, and leaves no core file.
[[noreturn]] void be_the_child(const std::function<std::string()>& work, int answer, pid_t parent) {
  constexpr int answer_number = 3;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != parent) ::_exit(1);
  for (int signal = 1; signal < SIGRTMIN; ++signal) (void)std::signal(signal, SIG_DFL);
  const rlimit none{0, 0};
  ::setrlimit(RLIMIT_CORE, &none);
  ::dup2(answer, answer_number);
  ::fcntl(answer_number, F_SETFD, FD_CLOEXEC);
  if (::syscall(SYS_close_range, answer_number + 1, ~0U, 0U) != 0) {
    for (int number = answer_number + 1; number < 1024; ++number) ::close(number);
  }
  const int nowhere = ::open("/dev/null", O_RDWR);
  for (int stream = 0; stream < answer_number; ++stream) ::dup2(nowhere, stream);
  try {
    (void)write_all(answer_number, work() + end_of_answer);
  } catch (...) {  // It must not unwind into the parent's code.
    ::_exit(1);
  }
  ::_exit(0);
}

// Tells whether the writer finished or went away in time.
bool read_in_time(int descriptor, std::string& text, std::chrono::milliseconds limit) {
  using Clock = std::chrono::steady_clock;
  const auto end = Clock::now() + limit;
  std::array<char, 4096> buffer;
  while (!text.ends_with(end_of_answer)) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(end - Clock::now()).count();
    if (left <= 0) return false;
    pollfd wanted{descriptor, POLLIN, 0};
    if (::poll(&wanted, 1, static_cast<int>(left)) <= 0) continue;
    const std::size_t count = read_some(descriptor, buffer).value_or(0);
    if (count == 0) break;
    text.append(buffer.data(), count);
  }
  return true;
}

// One that is stuck in a driver cannot be waited for.
int end_child(pid_t child) {
  int status = 0;
  for (int waited = 0; waited < 2000 && ::waitpid(child, &status, WNOHANG) == 0; ++waited) {
    if (waited == 100) ::kill(child, SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return status;
}

}  // namespace

OrErrno<Result<std::string>> call_in_child(const std::function<std::string()>& work,
                                           std::chrono::milliseconds limit) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return errno_of(errno);
  const Descriptor reader(ends[0]);
  Descriptor writer(ends[1]);
  const pid_t parent = ::getpid();
  const pid_t child = ::fork();
  if (child < 0) return errno_of(errno);
  if (child == 0) be_the_child(work, writer.get(), parent);
  writer = Descriptor();
  std::string text;
  const bool in_time = read_in_time(reader.get(), text, limit);
  const int status = end_child(child);
  if (!in_time) return errno_of(ETIMEDOUT);
  if (text.ends_with(end_of_answer)) return Result<std::string>(text.substr(0, text.size() - 1));
  return Result<std::string>(
      WIFSIGNALED(status)
          ? fail("it crashed with signal {} ({})", WTERMSIG(status), ::strsignal(WTERMSIG(status)))
          : fail("it ended the process with status {}", WEXITSTATUS(status)));
}

}  // namespace keel::host
