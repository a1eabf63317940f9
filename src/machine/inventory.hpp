// Everything about GPUs that is not a reading.
#pragma once

#include "machine/machine.hpp"

namespace keel::machine {

struct Link {
  std::size_t gpu = 0;  // The other end.
  bool known = true;    // False if it may be XGMI or NVLink as well as PCIe.
  gpu::Connections::Peer peer;
  // Over PCIe: "switch", "host bridge", "cpu" or "sockets", the farthest point on the way. NVLink:
  // "nvswitch".
  std::optional<std::string> through;
};

struct Description {
  std::size_t gpu = 0;
  bool asleep = false;
  gpu::Count numa_node;
  std::optional<std::string> cpus;
  std::vector<std::string> drm_nodes;
  gpu::Details details;
  std::vector<Link> links;  // To every other GPU of the machine.
};

// For every GPU of the machine; empty for one that does not answer.
std::vector<gpu::Connections> connections_of(const Machine& machine);

std::vector<Description> describe(const Machine& machine, const Selection& chosen);

}  // namespace keel::machine
