#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace keel::amd {

// The ways in which one chip's numbers differ from another's. The default is a chip that is not known.
struct Chip {
  bool known = false;
  bool apu = false;        // Its power covers the CPU.
  bool carve_out = false;  // Its "VRAM" is a part of system memory.
  bool two_dies = false;   // MI250: the first die reports power and energy, the second 0.
  std::optional<double> counts_per_joule;
  bool energy_stalls = false;
  bool power_may_be_watts = false;       // In a table of version 2, where it is otherwise mW.
  bool power_wraps = false;              // A u32 of mW, cut to 16 bits.
  bool all_power_wraps = false;          // The firmware has only 16 bits of mW, so hwmon is no better.
  bool table_power_is_averaged = false;  // While hwmon has the present figure.
  bool busy_may_be_percent = false;      // In a table of version 2, where it is otherwise 0.01 %.
  bool current_gfxclk_is_wrong = false;
  std::optional<std::uint64_t> smu_firmware;
};

// Either may be unknown. The target serves for device ids that are newer than our table.
Chip chip_of(std::optional<std::uint16_t> device_id, std::string_view target);

}  // namespace keel::amd
