#include "amd/chip.hpp"

#include <algorithm>
#include <array>

#include "catalog/products.hpp"
#include "catalog/targets.hpp"

namespace keel::amd {

Chip chip_of(std::optional<std::uint16_t> device_id, std::string_view target) {
  const auto product = device_id ? catalog::find_product(*device_id, std::nullopt) : std::nullopt;
  if (const auto listed =
          target.empty() && device_id ? catalog::target_of_device(*device_id) : std::nullopt) {
    target = listed->name;
  }
  const std::string_view name = product ? product->chip : "";
  constexpr auto apu_targets = std::to_array<std::string_view>(
      {"gfx902", "gfx909", "gfx90c", "gfx1013", "gfx1033", "gfx1035", "gfx1036", "gfx1103"});

  Chip chip;
  chip.known = product || !target.empty();
  chip.apu =
      product ? product->apu : target.starts_with("gfx115") || std::ranges::count(apu_targets, target) > 0;
  chip.carve_out = chip.apu && name != "aquavanjaram";  // All of MI300A's memory is the GPU's.
  chip.two_dies = name == "aldebaran2";

  // No document gives the units of MI100 and RDNA2: they are counts over time, set against power.
  if (target == "gfx908") chip.counts_per_joule = 1;
  if (target == "gfx90a") chip.counts_per_joule = 65536;
  if (name.starts_with("navi2") || (target.starts_with("gfx103") && !chip.apu)) chip.counts_per_joule = 1000;
  chip.energy_stalls = target == "gfx908";

  chip.power_may_be_watts = target == "gfx90c";
  chip.power_wraps = name == "cyanskillfish" || target == "gfx1013";
  chip.all_power_wraps = target == "gfx1036";
  chip.table_power_is_averaged = target == "gfx1103";
  chip.busy_may_be_percent = name == "vangogh" || target == "gfx1033";
  // Navi 33 tables hold 1200 MHz whatever the load. For Navi 31 and 32 the kernel itself puts the average
  // there.
  chip.current_gfxclk_is_wrong = target.starts_with("gfx110") && !chip.apu;
  return chip;
}

}  // namespace keel::amd
