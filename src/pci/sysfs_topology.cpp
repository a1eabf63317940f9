#include "pci/sysfs_topology.hpp"

#include <algorithm>
#include <set>

#include "base/strings.hpp"
#include "pci/config_space.hpp"

namespace keel::pci {
namespace {

struct Place {
  Device device;
  std::string path;
};

class DeviceFiles {
 public:
  DeviceFiles(host::Host& host, std::string path) : host_(host), path_(std::move(path)) {}

  std::string read(std::string_view name) { return host_.read(formatted("{}/{}", path_, name)).value_or(""); }
  // For files that the kernel answers by asking the device, which it first wakes.
  std::string read_if_awake(std::string_view name) {
    asleep_ = asleep_ || means_asleep(read("power/runtime_status"));
    return asleep_ ? std::string() : read(name);
  }

  bool asleep() const { return asleep_; }

 private:
  host::Host& host_;
  std::string path_;

  bool asleep_ = false;
};

std::optional<std::uint64_t> largest_prefetchable(std::string_view resources) {
  constexpr std::uint64_t prefetchable_memory = 0x2200;
  constexpr int bars = 6;
  std::optional<std::uint64_t> largest;
  for (int bar = 0; bar < bars; ++bar) {
    std::string_view line = take_until(resources, '\n');
    const std::uint64_t first = parse_hex(take_word(line)).value_or(0);
    const std::uint64_t last = parse_hex(take_word(line)).value_or(0);
    const std::uint64_t flags = parse_hex(take_word(line)).value_or(0);
    if (last > first && (flags & prefetchable_memory) == prefetchable_memory) {
      largest = std::max(largest.value_or(0), last - first + 1);
    }
  }
  return largest;
}

Device read_place(host::Host& host, const Place& place) {
  DeviceFiles files(host, place.path);
  Device device = place.device;
  const auto vendor = parse_hex(files.read("vendor"));
  const auto model = parse_hex(files.read("device"));
  if (vendor && model) {
    device.set_id({static_cast<std::uint16_t>(*vendor), static_cast<std::uint16_t>(*model)});
  }
  if (device.role == Role::gpu) device.registers.bar_bytes = largest_prefetchable(files.read("resource"));
  for (const auto& [link, name] :
       {std::pair{&device.registers.link, "current"}, std::pair{&device.registers.link_max, "max"}}) {
    link->generation = generation_of_speed(files.read_if_awake(formatted("{}_link_speed", name)));
    link->width = lanes(parse_unsigned(files.read_if_awake(formatted("{}_link_width", name))));
  }
  device.fill_from(decode_config(files.read_if_awake("config")));

  if (files.asleep()) device.access = Access::asleep;
  if (device.role == Role::gpu) device.virtual_function = host.exists(place.path + "/physfn");
  return device;
}

// The folders of a device's path are the bridges above it, below one that names the root bus.
void add_places(std::map<PciAddress, Place>& places, const SysfsDevice& gpu) {
  std::optional<PciAddress> parent;
  std::string_view root;
  for (std::string_view rest = gpu.path; !rest.empty();) {
    const std::string_view folder = take_until(rest, '/');
    const bool last = rest.empty();
    const auto address = last ? gpu.address : PciAddress::parse(folder);
    if (!address) {
      root = folder;
      parent.reset();
      continue;
    }
    Place& place = places[*address];
    place.path =
        gpu.path.substr(0, static_cast<std::size_t>(folder.end() - std::string_view(gpu.path).begin()));
    place.device.address = *address;
    place.device.role = last ? Role::gpu : Role::bridge;
    place.device.parent = parent;
    place.device.on_root_bus =
        !parent && root == formatted("pci{:04x}:{:02x}", address->domain, address->bus);
    if (last && gpu.id) place.device.set_id(*gpu.id);
    parent = address;
  }
}

// The other ports of the GPUs' root buses, which tell whether another slot would do better.
void add_other_root_ports(std::map<PciAddress, Place>& places, const std::shared_ptr<host::Host>& host,
                          Deadline deadline) {
  std::set<std::string> roots;
  for (const auto& [address, place] : places) {
    if (place.device.on_root_bus) roots.insert(place.path.substr(0, place.path.rfind('/')));
  }
  std::vector<SysfsDevice> others;
  for (const std::string& root : roots) {
    for (const host::Entry& entry : host->entries(root)) {
      const auto address = PciAddress::parse(entry.name);
      if (address && !places.contains(*address)) {
        others.push_back({*address, root + '/' + entry.name, {}, {}, {}});
      }
    }
  }
  const auto is_bridge = within(deadline, others.size(), [host, others](std::size_t i) {
    return class_of(*host, others[i].path) == 0x0604;
  });
  for (std::size_t i = 0; i < others.size(); ++i) {
    if (is_bridge[i] != true) continue;
    add_places(places, others[i]);
    places[others[i].address].device.role = Role::bridge;
  }
}

}  // namespace

Topology read_topology(const std::shared_ptr<host::Host>& host, const std::vector<SysfsDevice>& devices,
                       Deadline deadline) {
  std::map<PciAddress, Place> by_address;
  for (const SysfsDevice& device : devices) add_places(by_address, device);
  add_other_root_ports(by_address, host, deadline);
  std::vector<Place> places;
  places.reserve(by_address.size());
  for (auto& [address, place] : by_address) places.push_back(std::move(place));

  const auto read =
      within(deadline, places.size(), [host, places](std::size_t i) { return read_place(*host, places[i]); });
  Topology topology;
  for (std::size_t i = 0; i < places.size(); ++i) {
    places[i].device.access = Access::timed_out;
    topology.add(read[i].value_or(places[i].device));
  }
  return topology;
}

}  // namespace keel::pci
