// Finds the output of lspci and setpci in a paste, among whatever else it holds.
#pragma once

#include <set>
#include <span>
#include <vector>

#include "pci/topology.hpp"
#include "text/paste.hpp"

namespace keel::pci {

// Lines about a device that came without its heading.
struct Fragment {
  Device device;
  std::optional<PciAddress> owner;  // The address that was named last before them.
  bool by_command = false;          // It was named by -s, and not in prose.
};

struct LspciText {
  Topology topology;
  std::vector<Fragment> fragments;
  std::set<PciAddress> contradicted;  // Shown twice, and differently.
  bool assumed_root_bus = false;
  bool unplaced_headings = false;  // Of -P, which leaves out bus numbers.
  bool setpci_writes = false;
  bool setpci_by_offset = false;  // A register was read by its offset, which does not tell which it is.
};

LspciText read_lspci(std::span<const text::PastedLine> lines);

}  // namespace keel::pci
