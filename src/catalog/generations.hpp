// What an AMD GPU needs of PCIe atomics, from data/gpu_generations.tsv.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace keel::catalog {

struct Generation {
  enum class Atomics : std::uint8_t { pcie, built_in, never };
  // Whether KFD takes the GPU on a path without atomics.
  enum class Admitted : std::uint8_t { unknown, always, never, by_firmware, no_rocm };

  std::string_view name;
  Atomics atomics = Atomics::pcie;
  bool own_switch = false;
  Admitted admitted = Admitted::unknown;
  std::uint64_t firmware = 0;  // The first MEC firmware that does without.
};

// By whichever is known: the device id, the target, or the name that lspci prints.
std::optional<Generation> find_generation(std::optional<std::uint16_t> amd_device_id, std::string_view target,
                                          std::string_view name);

}  // namespace keel::catalog
