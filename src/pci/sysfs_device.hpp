// PCI devices as sysfs shows them. Nothing here touches the hardware or wakes a device.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/pci_address.hpp"
#include "host/host.hpp"

namespace keel::pci {

struct SysfsEntry {
  PciAddress address;
  std::string path;  // May hold links.
};

// In address order. A root without sys/bus/pci/devices gives the devices behind its DRM cards.
std::vector<SysfsEntry> sysfs_entries(host::Host& host);

struct SysfsDevice {
  PciAddress address;
  std::string
      path;  // Without links, so its folders are the bridges above it. Empty if sysfs lacks the device.
  std::optional<PciId> id;
  std::optional<std::uint8_t> revision;
  std::optional<std::string> driver;
};

// Class and subclass: 0x0300 is a VGA controller.
std::optional<std::uint16_t> class_of(host::Host& host, const std::string& path);
std::optional<std::string> driver_of(host::Host& host, const std::string& path);
SysfsDevice read_device(host::Host& host, const SysfsEntry& entry);

bool is_display_or_accelerator(std::uint16_t pci_class);

// Whether the content of power/runtime_status says so. Reading a sleeping device's sensors, config space or
// link state can wake it.
bool means_asleep(std::string_view runtime_status);
bool is_asleep(host::Host& host, const std::string& path);

}  // namespace keel::pci
