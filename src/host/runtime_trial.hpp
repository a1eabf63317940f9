// Puts a runtime to work on every GPU that it shows. Unlike all else here, this allocates and copies.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace keel::host {

struct TrialStep {
  enum class Kind : char { start = 's', device = 'd', pair = 'p', share = 'x' };
  Kind kind = Kind::start;
  int device = 0, peer = 0;            // The runtime's ordinals.
  std::optional<std::string> failure;  // "hipMalloc gave hipErrorOutOfMemory", "it did not end within 30 s"
};

// Of "hip" or "cuda", in a child process. The steps end with the one in which that crashed or ran out of
// time, and there are none if the runtime is not installed. With `share`, a plain allocation is also
// exported.
std::vector<TrialStep> try_runtime(std::string_view name, bool share, std::chrono::milliseconds limit);

}  // namespace keel::host
