#include "pci/sysfs_device.hpp"

#include <algorithm>

#include "base/strings.hpp"

namespace keel::pci {
namespace {

std::optional<std::string> uevent_value(host::Host& host, const std::string& path, std::string_view key) {
  const std::string uevent = host.read(path + "/uevent").value_or("");
  const auto value = value_of(uevent, key, '=');
  return value ? std::optional<std::string>(*value) : std::nullopt;
}

std::vector<SysfsEntry> entries_behind_cards(host::Host& host) {
  std::vector<SysfsEntry> found;
  for (const host::Entry& card : host.entries("sys/class/drm")) {
    if (!card.name.starts_with("card") || !parse_unsigned(card.name.substr(4))) continue;
    const auto path = host::resolve(host::links_of(host), "sys/class/drm/" + card.name + "/device");
    if (!path) continue;
    auto address = PciAddress::parse(last_component(*path));
    if (!address) address = PciAddress::parse(uevent_value(host, *path, "PCI_SLOT_NAME").value_or(""));
    if (address) found.push_back({*address, *path});
  }
  return found;
}

}  // namespace

std::vector<SysfsEntry> sysfs_entries(host::Host& host) {
  std::vector<SysfsEntry> found;
  for (const host::Entry& entry : host.entries("sys/bus/pci/devices")) {
    if (const auto address = PciAddress::parse(entry.name)) {
      found.push_back({*address, "sys/bus/pci/devices/" + entry.name});
    }
  }
  if (found.empty()) found = entries_behind_cards(host);
  std::ranges::stable_sort(found, {}, &SysfsEntry::address);
  found.erase(std::ranges::unique(found, {}, &SysfsEntry::address).begin(), found.end());
  return found;
}

std::optional<std::uint16_t> class_of(host::Host& host, const std::string& path) {
  auto code = host.hex(path + "/class");
  if (!code) code = parse_hex(uevent_value(host, path, "PCI_CLASS").value_or(""));
  return code ? std::optional(static_cast<std::uint16_t>(*code >> 8U)) : std::nullopt;
}

std::optional<std::string> driver_of(host::Host& host, const std::string& path) {
  const auto target = host.link(path + "/driver");
  return target ? std::optional<std::string>(last_component(*target)) : std::nullopt;
}

SysfsDevice read_device(host::Host& host, const SysfsEntry& entry) {
  SysfsDevice device;
  device.address = entry.address;
  // The kernel's links in this folder hold the whole real path, which spares a look at each part of it.
  const auto only_the_entry = [&](const std::string& at) -> OrErrno<std::string> {
    return at == entry.path ? host.link(at) : errno_of(EINVAL);
  };
  device.path = host::resolve(only_the_entry, entry.path).value_or(entry.path);
  device.driver = driver_of(host, device.path);
  if (!device.driver) device.driver = uevent_value(host, device.path, "DRIVER");
  const auto vendor = host.hex(device.path + "/vendor");
  const auto model = host.hex(device.path + "/device");
  if (vendor && model) {
    device.id = PciId{static_cast<std::uint16_t>(*vendor), static_cast<std::uint16_t>(*model)};
  } else {
    device.id = PciId::parse(uevent_value(host, device.path, "PCI_ID").value_or(""));
  }
  if (const auto revision = host.hex(device.path + "/revision")) {
    device.revision = static_cast<std::uint8_t>(*revision);
  }
  return device;
}

bool is_display_or_accelerator(std::uint16_t pci_class) {
  return pci_class >> 8U == 0x03 || pci_class == 0x1200;
}

bool means_asleep(std::string_view runtime_status) { return trim(runtime_status).starts_with("suspend"); }

bool is_asleep(host::Host& host, const std::string& path) {
  return !path.empty() && means_asleep(host.read(path + "/power/runtime_status").value_or(""));
}

}  // namespace keel::pci
