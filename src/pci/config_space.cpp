#include "pci/config_space.hpp"

#include <algorithm>
#include <bit>
#include <bitset>
#include <vector>

#include "base/byte_reader.hpp"

namespace keel::pci {
namespace {

constexpr std::size_t header_size = 64;
constexpr std::size_t conventional_size = 256;
constexpr std::size_t extended_size = 4096;

constexpr std::uint64_t vital_product_data = 0x03;
constexpr std::uint64_t pci_express = 0x10;
constexpr std::uint64_t device_serial_number = 0x0003;
constexpr std::uint64_t access_control_services = 0x000d;
constexpr std::uint64_t resizable_bar = 0x0015;

struct Capabilities {
  std::vector<std::pair<std::uint64_t, std::size_t>> offsets;  // By id.
  bool whole = false;                                          // The list was followed to its end.

  std::optional<std::size_t> find(std::uint64_t id) const {
    const auto found = std::ranges::find(offsets, id, &std::pair<std::uint64_t, std::size_t>::first);
    return found == offsets.end() ? std::nullopt : std::optional(found->second);
  }
};

// Both lists are chains of offsets, which a broken device can close into a ring.
Capabilities follow_capabilities(const ByteReader& config, std::size_t at, bool extended) {
  Capabilities list;
  std::bitset<extended_size / 4> seen;
  while (at >= (extended ? conventional_size : header_size)) {
    const std::size_t width = extended ? 4 : 2;
    const auto entry = config.little_endian(at, width);
    if (!entry || *entry == all_ones(width) || seen[at / 4]) return list;
    seen[at / 4] = true;
    list.offsets.emplace_back(*entry & all_ones(width / 2), at);
    at = extended ? *entry >> 20U & 0xffcU : *entry >> 8U & 0xfcU;
  }
  list.whole = at == 0;
  return list;
}

Capabilities standard_capabilities(const ByteReader& config) {
  const bool has_list = (config.little_endian(0x06, 2).value_or(0) & 0x10U) != 0;
  return follow_capabilities(config, has_list ? config.little_endian(0x34, 1).value_or(0) & 0xfcU : 0, false);
}

PortType port_type_of_code(std::uint64_t code) {
  switch (code) {
    case 0:
    case 1:
    case 9: return PortType::endpoint;
    case 4: return PortType::root;
    case 5: return PortType::upstream;
    case 6: return PortType::downstream;
    default: return PortType::other_bridge;
  }
}

LinkState link_of_register(std::optional<std::uint64_t> value) {
  if (!value) return {};
  const auto speed = static_cast<unsigned>(*value & 15U);
  return {speed >= 1 && speed <= 7 ? std::optional(speed) : std::nullopt, lanes(*value >> 4U & 63U)};
}

void decode_express(Registers& registers, const ByteReader& config, std::size_t at) {
  const auto flags = config.little_endian(at + 0x02, 2);
  if (!flags) return;
  registers.type = port_type_of_code(*flags >> 4U & 15U);
  registers.link_max = link_of_register(config.little_endian(at + 0x0c, 4));
  registers.link = link_of_register(config.little_endian(at + 0x12, 2));
  // Version 1 ends before these two, and the kernel reads them as 0.
  const auto second = [&](std::size_t offset, std::size_t width) {
    return (*flags & 15U) < 2 ? std::optional<std::uint64_t>(0) : config.little_endian(at + offset, width);
  };
  if (const auto value = second(0x24, 4)) registers.set_device_capabilities_2(*value);
  if (const auto value = second(0x28, 2)) registers.set_device_control_2(*value);
}

void decode_resizable_bar(Registers& registers, const ByteReader& config, std::size_t at) {
  const std::uint64_t count = config.little_endian(at + 8, 4).value_or(0) >> 5U & 7U;
  for (std::size_t i = 0; i < count; ++i) {
    const std::uint64_t sizes = config.little_endian(at + 4 + 8 * i, 4).value_or(0) >> 4U;
    const auto control = config.little_endian(at + 8 + 8 * i, 4);
    const std::uint64_t largest = std::bit_floor(sizes) << 20U;
    if (!control || largest <= registers.bar_max_bytes.value_or(0)) continue;
    registers.bar_max_bytes = largest;
    registers.bar_bytes = std::uint64_t{1} << (20 + (*control >> 8U & 31U));
  }
}

void decode_extended(Registers& registers, const ByteReader& config) {
  const Capabilities list = follow_capabilities(config, conventional_size, true);
  if (list.whole) registers.redirects = registers.resizable_bar = false;
  if (const auto at = list.find(access_control_services)) {
    constexpr std::uint64_t requests_completions_egress = 0x04 | 0x08 | 0x20;
    const auto control = config.little_endian(*at + 6, 2);
    registers.redirects = control ? Flag((*control & requests_completions_egress) != 0) : std::nullopt;
  }
  if (const auto at = list.find(resizable_bar)) {
    registers.resizable_bar = true;
    decode_resizable_bar(registers, config, *at);
  }
}

}  // namespace

Device decode_config(std::string_view bytes) {
  const ByteReader config(bytes);
  Device device;
  // A device that is powered off or gone reads as all ones.
  const auto start = config.little_endian(0, 8);
  if (!start || *start == all_ones(8) || *start == 0) return device;
  device.virtual_function = (*start & 0xffffU) == 0xffff;
  if (!device.virtual_function) {
    device.set_id({static_cast<std::uint16_t>(*start), static_cast<std::uint16_t>(*start >> 16U)});
  }
  if (const auto code = config.little_endian(0x08, 4)) {
    device.revision = static_cast<std::uint8_t>(*code);
    device.role = role_of_class(static_cast<std::uint16_t>(*code >> 16U));
  }
  const auto buses = config.little_endian(0x19, 2);
  if (buses && (config.little_endian(0x0e, 1).value_or(0) & 0x7fU) == 1) {
    device.role = Role::bridge;
    device.secondary = static_cast<std::uint8_t>(*buses);
    device.subordinate = static_cast<std::uint8_t>(*buses >> 8U);
  }
  if (bytes.size() <= header_size) {
    device.access = Access::denied;
    return device;
  }
  const Capabilities list = standard_capabilities(config);
  if (const auto at = list.find(pci_express)) {
    decode_express(device.registers, config, *at);
    decode_extended(device.registers, config);
  } else if (list.whole) {
    device.registers.type = PortType::conventional;
  }
  if (device.registers.routes || device.registers.type == PortType::conventional) {
    device.access = Access::read;
  }
  return device;
}

void blank_serial_numbers(std::string& bytes) {
  const ByteReader config(bytes);
  std::vector<std::pair<std::size_t, std::size_t>> secrets;
  for (const auto& [id, at] : standard_capabilities(config).offsets) {
    if (id == vital_product_data) secrets.emplace_back(at + 4, at + 8);
  }
  for (const auto& [id, at] : follow_capabilities(config, conventional_size, true).offsets) {
    if (id == device_serial_number) secrets.emplace_back(at + 4, at + 12);
  }
  for (const auto& [first, end] : secrets) {
    for (std::size_t i = first; i < std::min(end, bytes.size()); ++i) bytes[i] = '\0';
  }
}

}  // namespace keel::pci
