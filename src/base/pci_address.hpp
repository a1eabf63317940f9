#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace keel {

struct PciAddress {
  std::uint32_t domain = 0;
  std::uint8_t bus = 0;
  std::uint8_t device = 0;
  std::uint8_t function = 0;

  // "03:00.0", "0000:03:00.0" or NVML's "00000000:03:00.0", in either case.
  static std::optional<PciAddress> parse(std::string_view text);
  std::string text() const;

  auto operator<=>(const PciAddress&) const = default;
};

struct PciId {
  std::uint16_t vendor = 0;
  std::uint16_t device = 0;

  // "1002:744c"
  static std::optional<PciId> parse(std::string_view text);
  std::string text() const;

  auto operator<=>(const PciId&) const = default;
};

inline constexpr std::uint16_t amd_vendor_id = 0x1002;
inline constexpr std::uint16_t nvidia_vendor_id = 0x10de;

}  // namespace keel
