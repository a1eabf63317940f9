#include "catalog/products.hpp"

#include <string>

#include "base/format.hpp"
#include "base/pci_address.hpp"
#include "catalog/embedded.hpp"
#include "catalog/tsv.hpp"

namespace keel::catalog {
namespace {

std::string squeezed(std::string_view name) {
  std::string out = lower_case(name);
  std::erase_if(out, [](char c) { return c == ' ' || c == '-' || c == '_'; });
  for (const std::string_view brand : {"amd", "radeon", "instinct", "rx"}) {
    if (out.starts_with(brand)) out.erase(0, brand.size());
  }
  return out;
}

std::optional<std::uint16_t> first_id(std::string_view ids) {
  const auto id = parse_hex(ids.substr(0, 4));
  return id ? std::optional(static_cast<std::uint16_t>(*id)) : std::nullopt;
}

}  // namespace

std::optional<Product> find_product(std::uint16_t amd_device_id, std::optional<std::uint8_t> revision) {
  const std::string id = formatted("{:04x}", amd_device_id);
  for (Rows rows(gpu_products()); rows.find_holding("devices", id);) {
    const std::string_view only = rows["revisions"];
    if (!only.empty() && (!revision || !contains(only, formatted("{:02x}", *revision)))) continue;
    const std::string_view name = rows["name"];
    return Product{name, rows["chip"], rows["kind"] == "apu",
                   !contains(name, "/") && !name.starts_with("AMD")};
  }
  return std::nullopt;
}

std::optional<std::uint16_t> device_called(std::string_view name) {
  if (const auto id = PciId::parse(name)) {
    return id->vendor == amd_vendor_id ? std::optional(id->device) : std::nullopt;
  }
  const std::string wanted = squeezed(name);
  for (Rows rows(gpu_products()); !wanted.empty() && rows.next();) {
    if (wanted == rows["chip"] || wanted == squeezed(rows["name"])) return first_id(rows["devices"]);
    if (wanted.size() == 4 && parse_hex(wanted) && contains(rows["devices"], wanted)) return first_id(wanted);
  }
  return std::nullopt;
}

}  // namespace keel::catalog
