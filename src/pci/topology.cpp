#include "pci/topology.hpp"

#include <algorithm>
#include <array>

#include "base/strings.hpp"
#include "pci/sysfs_device.hpp"

namespace keel::pci {
namespace {

template <class T>
void fill_blank(std::optional<T>& own, const std::optional<T>& other) {
  if (!own) own = other;
}

template <class T>
bool known_to_differ(const std::optional<T>& one, const std::optional<T>& other) {
  return one && other && *one != *other;
}

}  // namespace

void LinkState::fill_from(const LinkState& other) {
  fill_blank(generation, other.generation);
  fill_blank(width, other.width);
}

std::optional<unsigned> generation_of_speed(std::string_view speed) {
  constexpr std::array transfers{2.5, 5.0, 8.0, 16.0, 32.0, 64.0, 128.0};
  const auto* found =
      std::ranges::find(transfers, parse_real(speed.substr(0, speed.find("GT/s"))).value_or(0));
  if (found == transfers.end()) return std::nullopt;
  return static_cast<unsigned>(found - transfers.begin()) + 1;
}

std::optional<unsigned> lanes(std::optional<std::uint64_t> width) {
  if (!width || *width == 0 || *width > 32) return std::nullopt;
  return static_cast<unsigned>(*width);
}

void Registers::set_device_capabilities_2(std::uint64_t value) {
  routes = (value & 0x40U) != 0;
  completes_32 = (value & 0x80U) != 0;
  completes_64 = (value & 0x100U) != 0;
}

void Registers::set_device_control_2(std::uint64_t value) {
  requester = (value & 0x40U) != 0;
  egress_blocked = (value & 0x80U) != 0;
}

bool Registers::atomics_contradict(const Registers& other) const {
  return known_to_differ(routes, other.routes) || known_to_differ(completes_32, other.completes_32) ||
         known_to_differ(completes_64, other.completes_64) ||
         known_to_differ(egress_blocked, other.egress_blocked);
}

void Registers::fill_from(const Registers& other) {
  // A text that was cut can look conventional, so any other type counts for more.
  if (!type || (type == PortType::conventional && other.type)) type = other.type;
  for (const auto flag :
       {&Registers::routes, &Registers::completes_32, &Registers::completes_64, &Registers::requester,
        &Registers::egress_blocked, &Registers::redirects, &Registers::resizable_bar}) {
    fill_blank(this->*flag, other.*flag);
  }
  link.fill_from(other.link);
  link_max.fill_from(other.link_max);
  fill_blank(bar_bytes, other.bar_bytes);
  fill_blank(bar_max_bytes, other.bar_max_bytes);
}

Role role_of_class(std::uint16_t pci_class) {
  if (is_display_or_accelerator(pci_class)) return Role::gpu;
  if (pci_class == 0x0604 || pci_class == 0x0609) return Role::bridge;
  return pci_class == 0x0600 ? Role::host_bridge : Role::other;
}

void Device::set_id(PciId known) {
  id = known;
  vendor = known.vendor;
}

void Device::fill_from(const Device& other) {
  if (role == Role::unknown) role = other.role;
  if (!id && other.id) set_id(*other.id);
  fill_blank(vendor, other.vendor);
  fill_blank(revision, other.revision);
  if (name.empty()) name = other.name;
  fill_blank(driver, other.driver);
  fill_blank(secondary, other.secondary);
  fill_blank(subordinate, other.subordinate);
  fill_blank(parent, other.parent);
  on_root_bus = on_root_bus || other.on_root_bus;
  virtual_function = virtual_function || other.virtual_function;
  access = std::max(access, other.access);
  registers.fill_from(other.registers);
  fill_blank(limit, other.limit);
}

bool Topology::add(const Device& device) {
  const PciAddress address = device.address;
  Device& known = devices_.try_emplace(address, device).first->second;
  if (known_to_differ(known.id, device.id)) return false;
  const bool agrees = !known.registers.atomics_contradict(device.registers) &&
                      !known_to_differ(known.secondary, device.secondary);
  known.fill_from(device);
  // A bridge that firmware left unconfigured leads to bus 0.
  if (known.secondary && *known.secondary <= address.bus) known.secondary = known.subordinate = std::nullopt;
  if (known.secondary) bridge_to_.try_emplace({address.domain, *known.secondary}, address);
  if (known.on_root_bus || known.role == Role::host_bridge) root_buses_.emplace(address.domain, address.bus);
  return agrees;
}

const Device* Topology::find(PciAddress address) const {
  const auto found = devices_.find(address);
  return found == devices_.end() ? nullptr : &found->second;
}

bool Topology::on_root_bus(PciAddress address) const {
  const Bus bus{address.domain, address.bus};
  return address.bus == 0 || (root_buses_.contains(bus) && !bridge_to_.contains(bus));
}

Topology::Above Topology::above(PciAddress address) const {
  if (const Device* device = find(address); device != nullptr && device->parent) {
    return {find(*device->parent), true};
  }
  if (on_root_bus(address)) return {};
  // The innermost bridge whose buses hold this one.
  for (auto at = bridge_to_.upper_bound({address.domain, address.bus}); at != bridge_to_.begin();) {
    const auto& [bus, bridge_address] = *--at;
    if (bus.first != address.domain) break;
    const Device& bridge = devices_.at(bridge_address);
    if (bus.second == address.bus) return {&bridge, true};
    if (bridge.subordinate >= address.bus) return {&bridge, false};
  }
  return {};
}

}  // namespace keel::pci
