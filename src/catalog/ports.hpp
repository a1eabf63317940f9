// Whether PCIe ports let atomics pass on other people's machines, from data/root_ports.tsv and
// data/switch_ports.tsv.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/pci_address.hpp"

namespace keel::catalog {

// A sample is one port id on one machine.
struct Samples {
  std::uint64_t count = 0, passing = 0;

  bool all_pass() const { return count > 0 && passing == count; }
  bool all_fail() const { return count > 0 && passing == 0; }
  void add(const Samples& more) {
    count += more.count;
    passing += more.passing;
  }
};

struct Port {
  std::string_view id;    // "8086:4c01", or "1022:????" where only the name is known.
  std::string_view name;  // Empty if pci.ids has none.
  std::string_view
      role;  // "cpu", "chipset", "thunderbolt", "internal", "virtual", "card", "switch" or empty.
  bool root = false;
  Samples samples;
};

const std::vector<Port>& all_ports();

// By its id, or without one by the name that lspci prints.
std::optional<Port> find_port(std::optional<PciId> id, std::string_view name);

// Of every Intel chipset's root ports together, which have too many ids for the table to hold them all.
Samples intel_chipset_samples();

}  // namespace keel::catalog
