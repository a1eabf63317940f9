// Who holds a GPU's device files open, from /proc.
#pragma once

#include <set>

#include "gpu/fdinfo.hpp"
#include "machine/machine.hpp"

namespace keel::machine {

struct OpenDrmNode {
  std::uint64_t pid = 0;
  std::string node;  // "renderD128"; empty if the root holds fdinfo but no links.
  gpu::DrmClient client;
};

struct OpenNodes {
  bool recorded = false;
  bool some_refused = false;
  bool some_late = false;
  std::vector<OpenDrmNode> drm;           // In the order of the processes.
  std::set<std::uint64_t> compute_users;  // With /dev/kfd or /dev/nvidia* open.
};

OpenNodes find_open_nodes(const Machine& machine);

// Whether a link in /proc/PID/fd leads to a GPU's device file.
bool is_gpu_node(std::string_view target);

}  // namespace keel::machine
