// CPUs, chipsets and switches as people name them, from data/platforms.tsv.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/ports.hpp"

namespace keel::catalog {

struct Platform {
  std::string name;
  std::string_view kind;  // "cpu", "chipset", "other", or "port" for one that was named by its PCI id.
  std::string_view note;
  std::vector<Port> ports;
  Samples samples;
};

std::vector<Platform> all_platforms();

// What a name stands for: a CPU, a chipset, both, or the several members of a family. CPUs come first.
std::vector<Platform> find_platforms(std::string_view name);

// Whether the slots do atomics, if all samples agree. A board's first slot is wired to the CPU, so where a
// CPU and a chipset are named together, the CPU decides.
std::optional<bool> slots_do_atomics(const std::vector<Platform>& platforms);

}  // namespace keel::catalog
