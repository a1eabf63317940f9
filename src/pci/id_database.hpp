// Names from the machine's own pci.ids and amdgpu.ids, for devices that our tables lack.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pci/sysfs_device.hpp"

namespace keel::pci {

inline constexpr std::array<std::string_view, 2> pci_ids_paths{"usr/share/hwdata/pci.ids",
                                                               "usr/share/misc/pci.ids"};
inline constexpr std::string_view amdgpu_ids_path = "usr/share/libdrm/amdgpu.ids";

// Of "Navi 31 [Radeon RX 7900 XT]" this gives the part in brackets.
std::optional<std::string> name_in_pci_ids(std::string_view database, PciId id);
std::optional<std::string> name_in_amdgpu_ids(std::string_view database, std::uint16_t device,
                                              std::uint8_t revision);
std::optional<std::string> name_from_pci_ids(host::Host& host, PciId id);

// Either database, cut down to what gives the same names for these ids.
std::string pci_ids_excerpt(std::string_view database, const std::vector<PciId>& ids);
std::string amdgpu_ids_excerpt(std::string_view database, const std::vector<PciId>& ids);

}  // namespace keel::pci
