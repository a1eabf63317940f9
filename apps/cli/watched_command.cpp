#include "cli/watched_command.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <thread>

#include "base/strings.hpp"
#include "base/user_file.hpp"
#include "scan/paths.hpp"
#include "scan/python.hpp"

namespace keel::cli {
namespace {

// The last keeps Python from losing its output in a crash.
constexpr auto log_settings = std::to_array<std::pair<const char*, const char*>>(
    {{"AMD_LOG_LEVEL", "1"}, {"NCCL_DEBUG", "WARN"}, {"CUDA_LOG_FILE", "stderr"}, {"PYTHONUNBUFFERED", "1"}});

bool is_assignment(std::string_view word) {
  const std::string_view name = word.substr(0, word.find('='));
  return !name.empty() && name.size() < word.size() &&
         std::ranges::all_of(name, [](char c) { return c == '_' || text::is_letter_or_digit(c); });
}

void take_assignments(std::vector<std::string>& words) {
  if (words.size() > 1 && words[0] == "env" && is_assignment(words[1])) words.erase(words.begin());
  while (!words.empty() && is_assignment(words[0])) {
    const std::size_t at = words[0].find('=');
    ::setenv(words[0].substr(0, at).c_str(), words[0].c_str() + at + 1, 1);
    words.erase(words.begin());
  }
}

// A process that the command left behind may hold the pipe for good, and go on writing.
void pass_output_on(int pipe, const std::atomic<bool>& ended, doctor::Sieve& sieve) {
  constexpr int most_reads_after_the_end = 64;
  std::string buffer(std::size_t{64} << 10U, '\0');
  for (int late_reads = 0; late_reads < most_reads_after_the_end;) {
    const bool is_late = ended;
    pollfd wanted{pipe, POLLIN, 0};
    if (::poll(&wanted, 1, 50) <= 0) {
      if (is_late) return;
      continue;
    }
    const std::size_t size = read_some(pipe, buffer).value_or(0);
    if (size == 0) return;
    (void)write_all(STDERR_FILENO, {buffer.data(), size});
    sieve.add({buffer.data(), size});
    late_reads += is_late ? 1 : 0;
  }
}

}  // namespace

Result<WatchedRun> watch_command(std::vector<std::string> words) {
  take_assignments(words);
  if (words.empty()) return fail("there is no command after --");
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return fail("cannot make a pipe: {}", describe_errno(errno));
  const Descriptor from_child(ends[0]);
  std::vector<const char*> added;
  for (const auto& [name, value] : log_settings) {
    if (::secure_getenv(name) == nullptr && ::setenv(name, value, 0) == 0) added.push_back(name);
  }
  Waiter waiter;
  const auto child = waiter.start(words, Descriptor(ends[1]).get());
  for (const char* name : added) ::unsetenv(name);
  if (!child) return fail("cannot run {}: {}", words[0], describe_errno(child.error()));

  doctor::Sieve sieve;
  std::atomic<bool> ended = false;
  std::thread reader([&] { pass_output_on(from_child.get(), ended, sieve); });
  const int status = waiter.wait_for_child(*child);
  ended = true;
  reader.join();
  const bool interrupted = waiter.interruption().has_value();
  waiter.let_signals_through();
  return WatchedRun{std::move(words), {"output", sieve.finish(), false}, status, interrupted};
}

std::optional<fit::CheckOptions> check_for(const WatchedRun& run) {
  constexpr std::size_t largest_script = std::size_t{4} << 20U;
  const auto variable = [](const std::string& name) {
    const char* value = ::secure_getenv(name.c_str());
    return value == nullptr ? std::nullopt : std::optional<std::string>(value);
  };
  const std::string& name = run.words[0];
  const std::string program =
      contains(name, "/") ? name : scan::find_on_path(host::Files(""), variable, name).value_or(name);
  fit::CheckOptions options;
  const bool is_python = last_component(program).starts_with("python");
  const bool names_torch =
      std::ranges::any_of(run.output.excerpts,
                          [](const doctor::Excerpt& part) { return contains(part.text, "/torch/"); }) ||
      std::ranges::any_of(run.words, [&](const std::string& word) {
        return contains(word.ends_with(".py") ? read_input(word, largest_script).value_or("") : word,
                        "import torch");
      });
  if (is_python && !names_torch) return std::nullopt;
  options.inputs = {names_torch ? "torch" : program};
  if (is_python) options.python = program;
  return options;
}

}  // namespace keel::cli
