#include "cli/background_meter.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdlib>
#include <thread>

#include "base/user_file.hpp"
#include "cli/child.hpp"
#include "cli/isolation.hpp"
#include "cli/measurement.hpp"
#include "energy/saved_report.hpp"

namespace keel::cli {
namespace {

// The path, less its ending, of the meter's lock and report. The folder is this user's alone, and the same
// for a prologue and an epilogue, whatever else their environments hold.
Result<std::string> state_path(const std::string& id) {
  const bool plain =
      id.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-+[]") ==
      std::string::npos;
  if (id.empty() || id.size() > 100 || !plain) {
    return fail("an ID has 1 to 100 letters, digits and ._-+[], unlike \"{}\"", id);
  }
  const char* chosen = ::secure_getenv("GPUKEEL_STATE_DIR");
  const std::string folder = chosen != nullptr && *chosen != '\0' ? chosen
                             : ::geteuid() == 0                   ? "/run/gpukeel"
                                                                  : formatted("/tmp/gpukeel-{}", ::geteuid());
  struct stat about{};
  if ((::mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) || ::lstat(folder.c_str(), &about) != 0) {
    return fail("cannot use {}: {}; GPUKEEL_STATE_DIR may name another folder", folder,
                describe_errno(errno));
  }
  if (!S_ISDIR(about.st_mode) || about.st_uid != ::geteuid() || (about.st_mode & 022U) != 0) {
    return fail("{} is not a folder that only this user may write to; GPUKEEL_STATE_DIR may name another",
                folder);
  }
  return formatted("{}/meter-{}", folder, id);
}

struct flock whole_file_lock() {
  struct flock lock{};
  lock.l_type = F_WRLCK;
  return lock;
}

// The lock names the living meter, where a file of its PID could name whatever got that number since.
std::optional<pid_t> holder_of(const std::string& lock_path) {
  const Descriptor file(::open(lock_path.c_str(), O_RDWR | O_CLOEXEC));
  struct flock lock = whole_file_lock();
  const bool held =
      file && ::fcntl(file.get(), F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK && lock.l_pid > 0;
  return held ? std::optional(lock.l_pid) : std::nullopt;
}

// `starter` gets a line feed once it is measuring.
Result<void> be_the_meter(Invocation& call, const MeasureOptions& options, const std::string& id,
                          const std::string& path, int starter) {
  Waiter waiter;
  const Descriptor lock_file(::open((path + ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  struct flock lock = whole_file_lock();
  if (!lock_file) return fail("cannot write {}.lock: {}", path, describe_errno(errno));
  if (::fcntl(lock_file.get(), F_SETLK, &lock) != 0) {
    return fail("a meter \"{}\" is running already; end it with --stop", id);
  }
  if (::access((path + ".json").c_str(), F_OK) == 0) {
    return fail("the report of an earlier meter \"{}\" is waiting; fetch it with --stop", id);
  }
  const auto measurement = Measurement::start(call, options);
  if (!measurement) ::unlink((path + ".lock").c_str());
  KEEL_TRY(measurement);
  const std::optional<energy::Summary> idle = (*measurement)->baseline(waiter);
  energy::Summary summary = (*measurement)->during(id, [&] {
    (void)write_all(starter, "\n");
    waiter.wait_for_time(std::nullopt);
  });
  if (idle) add_baseline(summary, *idle);
  (*measurement)->finish(summary);
  return write_output(path + ".json", report::energy_json(summary, {}));
}

}  // namespace

Result<void> start_in_background(Invocation& call, const MeasureOptions& options, const std::string& id) {
  const auto path = state_path(id);
  KEEL_TRY(path);
  std::array<int, 2> ends{};
  const pid_t child = ::pipe2(ends.data(), O_CLOEXEC) == 0 ? ::fork() : -1;
  if (child < 0) return fail("cannot start the meter: {}", describe_errno(errno));
  if (child == 0) {
    // It keeps nothing of its starter's, so that a prologue's pipes and session can end.
    ::setsid();
    constexpr int starter = 3;
    ::dup2(ends[1], starter);
    const int nothing = ::open("/dev/null", O_RDWR);
    for (int stream = 0; stream <= 2; ++stream) ::dup2(nothing, stream);
    for (int other = starter + 1; other < 1024; ++other) ::close(other);
    forget_ignored_signals();
    const auto outcome = be_the_meter(call, options, id, *path, starter);
    if (!outcome) (void)write_all(starter, outcome.error().message);
    ::_exit(0);
  }
  ::close(ends[1]);
  const Descriptor from_meter(ends[0]);
  std::string word(1024, '\0');
  word.resize(read_some(from_meter.get(), word).value_or(0));
  if (word == "\n") return {};
  return fail("{}", word.empty() ? "the meter ended before it had started" : word);
}

Result<void> stop_background(const MeasureOptions& options, const std::string& id) {
  using namespace std::chrono_literals;
  const auto path = state_path(id);
  KEEL_TRY(path);
  const std::string lock = *path + ".lock";
  const std::string report = *path + ".json";
  const auto reported = [&] { return ::access(report.c_str(), F_OK) == 0; };
  if (const auto meter = holder_of(lock)) ::kill(*meter, SIGTERM);
  for (const auto until = std::chrono::steady_clock::now() + 60s; !reported() && holder_of(lock);) {
    if (std::chrono::steady_clock::now() > until) {
      return fail("the meter \"{}\" has not answered in a minute; try again", id);
    }
    std::this_thread::sleep_for(5ms);
  }
  if (!reported()) {
    if (::unlink(lock.c_str()) != 0) return fail("no meter \"{}\" was started by this user", id);
    return fail(
        "the meter \"{}\" was killed before it could report; its --trace, if it had one, can be replayed",
        id);
  }
  const auto summary = read_input(report, energy::largest_report).and_then(energy::parse_report);
  KEEL_TRY(summary);
  KEEL_TRY(deliver(*summary, options, STDERR_FILENO));
  ::unlink(report.c_str());
  ::unlink(lock.c_str());
  return {};
}

}  // namespace keel::cli
