// Which processes use which GPU, from fdinfo, KFD and NVML together.
#pragma once

#include <map>
#include <set>

#include "machine/machine.hpp"

namespace keel::machine {

// One process's use of one GPU.
struct Process {
  std::size_t gpu = 0;
  gpu::Count pid;       // As numbered here. Unknown for a process that only the driver names, in a container.
  gpu::Count host_pid;  // As the kernel numbers it.
  std::optional<std::string> name;
  gpu::Count uid;
  gpu::Count memory_bytes, shared_bytes, compute_units_in_use;
  std::map<std::string, std::uint64_t> engine_nanoseconds;
  std::set<std::uint64_t> partitions;
  std::set<std::uint64_t> shared_with;  // Processes that hold the same DRM client. It is counted here alone.
  std::set<std::string> sources;
};

struct Processes {
  std::vector<Process> processes;  // By GPU, then by process.
  bool in_pid_namespace = false;
  bool has_compute_clients = true;    // Whether every GPU's driver listed its own.
  bool has_graphics_clients = false;  // Whether every process of the machine could be inspected.
  std::vector<std::string> notes;     // What may be missing, and why.
};

Processes find_processes(const Machine& machine, const Selection& chosen);

}  // namespace keel::machine
