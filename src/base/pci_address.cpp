#include "base/pci_address.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/strings.hpp"

namespace keel {
namespace {

std::optional<std::uint64_t> hex_digits(std::string_view text, std::size_t fewest, std::size_t most) {
  if (text.size() < fewest || text.size() > most) return std::nullopt;
  if (text.find_first_not_of("0123456789abcdefABCDEF") != std::string_view::npos) return std::nullopt;
  return parse_hex(text);
}

}  // namespace

std::optional<PciAddress> PciAddress::parse(std::string_view text) {
  const bool has_domain = std::ranges::count(text, ':') == 2;
  const auto domain = has_domain ? hex_digits(take_until(text, ':'), 4, 8) : std::optional<std::uint64_t>(0);
  const auto bus = hex_digits(take_until(text, ':'), 2, 2);
  const auto device = hex_digits(take_until(text, '.'), 2, 2);
  const auto function = hex_digits(text, 1, 1);
  if (!domain || !bus || !device || !function || *device > 31 || *function > 7) return std::nullopt;
  return PciAddress{static_cast<std::uint32_t>(*domain), static_cast<std::uint8_t>(*bus),
                    static_cast<std::uint8_t>(*device), static_cast<std::uint8_t>(*function)};
}

std::string PciAddress::text() const {
  return formatted("{:04x}:{:02x}:{:02x}.{}", domain, bus, device, function);
}

std::optional<PciId> PciId::parse(std::string_view text) {
  const auto vendor = hex_digits(take_until(text, ':'), 4, 4);
  const auto device = hex_digits(text, 4, 4);
  if (!vendor || !device) return std::nullopt;
  return PciId{static_cast<std::uint16_t>(*vendor), static_cast<std::uint16_t>(*device)};
}

std::string PciId::text() const { return formatted("{:04x}:{:04x}", vendor, device); }

}  // namespace keel
