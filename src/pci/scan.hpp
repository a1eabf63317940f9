// Small steps that the readers of lspci's and the kernel's text share.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "base/pci_address.hpp"
#include "base/strings.hpp"

namespace keel::pci {

inline constexpr std::string_view hex_letters = "0123456789abcdefABCDEF";

// Removes `start` if the text begins with it.
inline bool take(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

// Removes and returns the beginning that consists of these characters.
inline std::string_view take_run(std::string_view& text, std::string_view characters) {
  const std::string_view run = text.substr(0, text.find_first_not_of(characters));
  text.remove_prefix(run.size());
  return run;
}

inline std::optional<std::uint64_t> take_decimal(std::string_view& text) {
  return parse_unsigned(take_run(text, "0123456789"));
}

// Of exactly two digits.
inline std::optional<std::uint8_t> take_hex_byte(std::string_view& text) {
  const std::string_view digits = text.substr(0, 2);
  if (digits.size() != 2 || digits.find_first_not_of(hex_letters) != std::string_view::npos) {
    return std::nullopt;
  }
  text.remove_prefix(2);
  return static_cast<std::uint8_t>(parse_hex(digits).value_or(0));
}

// What follows the first `key`; empty if there is none.
inline std::string_view after(std::string_view text, std::string_view key) {
  const std::size_t at = text.find(key);
  return at == std::string_view::npos ? std::string_view() : text.substr(at + key.size());
}

inline bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return contains(text, part); });
}

// Removes the text up to the end of its first PCI address, or all of it.
inline std::optional<PciAddress> take_through_address(std::string_view& text) {
  constexpr std::string_view letters = "0123456789abcdefABCDEF:.";
  while (!text.empty()) {
    text.remove_prefix(std::min(text.find_first_of(hex_letters), text.size()));
    const std::string_view before = text;
    std::string_view run = take_run(text, letters);
    run = run.substr(0, run.find_last_not_of(":.") + 1);
    if (const auto address = run.size() >= 7 ? PciAddress::parse(run) : std::nullopt) {
      text = before.substr(run.size());
      return address;
    }
  }
  return std::nullopt;
}

inline std::optional<PciAddress> first_address(std::string_view text) { return take_through_address(text); }

}  // namespace keel::pci
