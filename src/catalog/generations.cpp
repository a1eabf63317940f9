#include "catalog/generations.hpp"

#include <algorithm>
#include <string>

#include "catalog/embedded.hpp"
#include "catalog/products.hpp"
#include "catalog/targets.hpp"
#include "catalog/tsv.hpp"

namespace keel::catalog {
namespace {

Generation generation_in(const Rows& row) {
  using enum Generation::Admitted;
  const std::string_view without = row["without"];
  const auto firmware = parse_unsigned(without);
  return {row["generation"],
          row["atomics"] == "built-in" ? Generation::Atomics::built_in
          : row["atomics"] == "never"  ? Generation::Atomics::never
                                       : Generation::Atomics::pcie,
          row["own_switch"] == "yes",
          firmware               ? by_firmware
          : without == "always"  ? always
          : without == "never"   ? never
          : without == "no-rocm" ? no_rocm
                                 : unknown,
          firmware.value_or(0)};
}

template <class Fits>
std::optional<Generation> generation_where(std::string_view column, Fits fits) {
  for (Rows rows(gpu_generations()); rows.next();) {
    if (std::ranges::any_of(split(rows[column], ','), fits)) return generation_in(rows);
  }
  return std::nullopt;
}

std::optional<Generation> generation_named(std::string_view name) {
  std::string key = lower_case(name);
  std::erase(key, ' ');
  return generation_where("names", [&](std::string_view part) { return contains(key, part); });
}

}  // namespace

std::optional<Generation> find_generation(std::optional<std::uint16_t> amd_device_id, std::string_view target,
                                          std::string_view name) {
  if (amd_device_id) {
    if (const auto product = find_product(*amd_device_id, std::nullopt)) {
      if (auto found = generation_named(std::string(product->chip).append("/").append(product->name))) {
        return found;
      }
    }
    if (const auto listed = target_of_device(*amd_device_id)) target = listed->name;
  }
  const auto found =
      generation_where("targets", [&](std::string_view start) { return target.starts_with(start); });
  return found ? found : generation_named(name);
}

}  // namespace keel::catalog
