// What an AMD PCI id is sold as, from data/gpu_products.tsv.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace keel::catalog {

struct Product {
  std::string_view name;
  std::string_view chip;  // AMD's code name, in lower case: "navi31", "phoenix".
  bool apu = false;
  bool exact = false;  // Otherwise the name covers several products that differ by revision.
};

std::optional<Product> find_product(std::uint16_t amd_device_id, std::optional<std::uint8_t> revision);

// The device id for a chip or product as people name it: "navi21", "mi100", "RX 6900 XT", "738c".
std::optional<std::uint16_t> device_called(std::string_view name);

}  // namespace keel::catalog
