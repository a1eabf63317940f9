// A PCI tree, as far as sysfs or a pasted text shows it. An empty optional is "not shown".
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "base/pci_address.hpp"

namespace keel::pci {

using Flag = std::optional<bool>;

inline constexpr std::uint16_t intel_vendor_id = 0x8086;
inline constexpr std::uint16_t amd_cpu_vendor_id = 0x1022;

// What the PCI Express capability says that a device is. A conventional device has no such capability.
enum class PortType : std::uint8_t { endpoint, root, upstream, downstream, other_bridge, conventional };

struct LinkState {
  std::optional<unsigned> generation, width;

  explicit operator bool() const { return generation || width; }
  void fill_from(const LinkState& other);
};

// Of "16GT/s", "8.0 GT/s PCIe" and the like.
std::optional<unsigned> generation_of_speed(std::string_view speed);
// Nothing for 0 or all ones, which a link that is down gives.
std::optional<unsigned> lanes(std::optional<std::uint64_t> width);

struct Registers {
  std::optional<PortType> type;
  Flag routes, completes_32, completes_64;  // DevCap2
  Flag requester, egress_blocked;           // DevCtl2
  Flag redirects;                           // ACS sends traffic between peers up to the CPU.
  LinkState link, link_max;
  Flag resizable_bar;
  std::optional<std::uint64_t> bar_bytes, bar_max_bytes;  // Of the largest prefetchable BAR, which is VRAM.

  void set_device_capabilities_2(std::uint64_t value);
  void set_device_control_2(std::uint64_t value);
  bool has_atomics_bits() const { return routes || completes_32 || completes_64; }
  bool atomics_contradict(const Registers& other) const;
  void fill_from(const Registers& other);
};

enum class Role : std::uint8_t { unknown, gpu, bridge, host_bridge, other };
Role role_of_class(std::uint16_t pci_class);

// Why the registers say no more than they do. Of two, the later tells more.
enum class Access : std::uint8_t { not_shown, denied, fields_not_printed, asleep, timed_out, read };

// The kernel's line "available PCIe bandwidth, limited by".
struct BandwidthLimit {
  LinkState link, capable;
  PciAddress at;
};

struct Device {
  PciAddress address;
  Role role = Role::unknown;
  std::optional<std::uint16_t> vendor;  // lspci may name the vendor and give no id.
  std::optional<PciId> id;
  std::optional<std::uint8_t> revision;
  std::string name;  // lspci's, less the vendor.
  std::optional<std::string> driver;
  std::optional<std::uint8_t> secondary, subordinate;  // The buses behind a bridge.
  std::optional<PciAddress> parent;                    // Where the source names it outright.
  bool on_root_bus = false;
  bool virtual_function = false;
  Access access = Access::not_shown;
  Registers registers;
  std::optional<BandwidthLimit> limit;

  void set_id(PciId known);
  void fill_from(const Device& other);
};

// A reader of text stops once it has found more.
inline constexpr std::size_t most_devices = 8192;

class Topology {
 public:
  // Sources add up, in any order. Where two contradict each other the first stands, and this gives false.
  bool add(const Device& device);

  const std::map<PciAddress, Device>& devices() const { return devices_; }
  const Device* find(PciAddress address) const;
  bool on_root_bus(PciAddress address) const;

  struct Above {
    const Device* bridge = nullptr;
    bool directly = true;  // Otherwise bridges between the two are not shown.
  };
  Above above(PciAddress address) const;

 private:
  using Bus = std::pair<std::uint32_t, std::uint8_t>;

  std::map<PciAddress, Device> devices_;
  std::set<Bus> root_buses_;
  std::map<Bus, PciAddress> bridge_to_;
};

}  // namespace keel::pci
