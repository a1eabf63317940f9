// Becomes the command, with the guard's library in its environment.
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/strings.hpp"
#include "cli/command.hpp"
#include "guard/bridge.hpp"

namespace keel::cli {
namespace {

constexpr std::string_view guard_file = "libgpukeel_guard.so";

std::string own_variable(const char* name) {
  const char* value = ::secure_getenv(name);
  return value != nullptr ? value : "";
}

Result<std::filesystem::path> find_guard(bool with_bridge) {
  std::error_code ignored;
  const std::filesystem::path own = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
  for (const char* folder : {".", "../libexec/gpukeel", "../lib"}) {
    std::filesystem::path library = (own / folder / guard_file).lexically_normal();
    if (::access(library.c_str(), R_OK) != 0) continue;
    if (library.native().find_first_of(":$") != std::string::npos) {
      return fail("the loader cannot take {}, as its path has : or $ in it", library.native());
    }
    if (with_bridge && ::access((library.parent_path() / guard::bridge_file).c_str(), R_OK) != 0) {
      return fail("--bridge needs {} beside {}", guard::bridge_file, library.native());
    }
    return library;
  }
  return fail("guard needs {}, in {} or in ../libexec/gpukeel from there", guard_file, own.native());
}

// The bridge keeps a descriptor for each mapping that is exported.
void allow_many_descriptors() {
  constexpr rlim_t enough = 1U << 17U;
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = std::max(limit.rlim_cur, std::min(limit.rlim_max, enough));
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

Outcome run_guard(Invocation& call) {
  if (call.operands.empty()) return fail("guard needs a command: gpukeel guard -- COMMAND");
  for (const char* key : {"--gpu", "--timeout"}) {
    if (call.has(key)) return fail("guard takes no {}", key);
  }
  const bool with_bridge = call.has("--bridge");
  const auto library = find_guard(with_bridge);
  KEEL_TRY(library);
  const std::string before = own_variable("LD_AUDIT");
  std::vector<std::string> auditors;
  for (const std::string_view one : split(before, ':')) {
    if (last_component(one) != guard_file) auditors.emplace_back(one);
  }
  auditors.push_back(*library);
  ::setenv("LD_AUDIT", join(auditors, ":").c_str(), 1);
  ::setenv("GPUKEEL_GUARD",
           concatenated({with_bridge ? "bridge" : "refuse", call.json() ? ",json" : ""}).c_str(), 1);
  if (with_bridge) allow_many_descriptors();

  std::vector<char*> words(call.operands.size() + 1);
  std::ranges::transform(call.operands, words.begin(), [](std::string& word) { return word.data(); });
  ::execvp(words.front(), words.data());
  const int code = errno;
  tell(formatted("cannot run {}: {}", call.operands.front(), describe_errno(code)));
  return code == ENOENT ? Exit::not_found : Exit::cannot_run;
}

}  // namespace

Command guard_command() {
  return {"guard",
          "Keep a program from sharing VMM memory the harmful way",
          "COMMAND",
          "What to run, after --",
          {{"--bridge", Option::Takes::nothing, "", "Share it the right way instead of refusing"},
           {"--json", Option::Takes::nothing, "", "Write the guard's notices as JSON"}},
          "  gpukeel guard -- python train.py\n"
          "  gpukeel guard --bridge -- torchrun --nproc-per-node 8 serve.py",
          run_guard};
}

}  // namespace keel::cli
