#include "pci/walk.hpp"

#include <algorithm>

namespace keel::pci {
namespace {

// There are no more buses than this, so a longer path is a ring.
constexpr std::size_t longest_path = 256;

bool has_root_port(const Path& path) { return std::ranges::count(path.hops, PortType::root, &Hop::type) > 0; }

void climb(Path& path, const Topology& topology, PciAddress from) {
  bool alternates = true;
  while (path.hops.size() < longest_path) {
    const auto [bridge, directly] = topology.above(from);
    // Loongson puts a switch port above its root ports. Older kernels check that too, so it counts.
    if (bridge == nullptr || (!directly && has_root_port(path))) break;
    from = bridge->address;
    alternates = alternates && directly;
    auto type = type_of_port(topology, *bridge);
    // A switch is a downstream port below an upstream port.
    if (!type && alternates && topology.above(from).bridge != nullptr) {
      type = path.hops.size() % 2 == 0 ? PortType::downstream : PortType::upstream;
    }
    path.hops.push_back(judge_port(*bridge, type));
    path.hops.back().gap_below = !directly;
  }
  path.reaches_top = topology.on_root_bus(from) || has_root_port(path);
}

std::optional<Fault> fault_of_device(const Device& device, const Path& path) {
  if (device.virtual_function) return Fault::virtual_function;
  // Only a PCI Express device can sit below such a port, whatever a cut text suggests.
  const auto above = path.hops.empty() ? std::nullopt : path.hops.front().device.registers.type;
  if (above == PortType::root || above == PortType::downstream) return std::nullopt;
  return device.registers.type == PortType::conventional ? std::optional(Fault::not_pcie) : std::nullopt;
}

std::optional<Gap> gap_of(const Path& path) {
  if (!path.whole()) return Gap::bridges_missing;
  if (!has_root_port(path)) return Gap::no_root_port;
  std::optional<Access> worst;
  for (const Hop& hop : path.hops) {
    if (hop.passes == Answer::unknown) worst = std::max(worst.value_or(Access::not_shown), hop.device.access);
  }
  if (!worst) return std::nullopt;
  constexpr std::array gaps{Gap::not_shown, Gap::denied,    Gap::not_printed,
                            Gap::asleep,    Gap::timed_out, Gap::not_printed};
  return gaps[static_cast<std::size_t>(*worst)];
}

}  // namespace

bool Path::whole() const { return reaches_top && std::ranges::none_of(hops, &Hop::gap_below); }

Hop judge_port(const Device& port, std::optional<PortType> type) {
  const Registers& bits = port.registers;
  const bool completes = bits.completes_32 == true && bits.completes_64 == true;
  const bool does_not_complete = bits.completes_32 == false || bits.completes_64 == false;
  std::optional<Fault> fault;
  bool passes = false;
  if (type == PortType::root) {
    // Routing and egress blocking are about traffic between root ports, and the kernel ignores them here.
    if (does_not_complete) fault = Fault::no_completer;
    passes = completes;
  } else if (type == PortType::upstream || type == PortType::downstream) {
    if (type == PortType::upstream && bits.egress_blocked == true) fault = Fault::egress_blocked;
    if (bits.routes == false) fault = Fault::no_routing;
    passes = bits.routes == true && (type == PortType::downstream || bits.egress_blocked == false);
  } else if (type) {
    passes = true;
  } else {
    // Of a port that could be either kind, only what holds for both. lspci omits the widths only on a switch.
    if (bits.routes == false && does_not_complete) fault = Fault::neither;
    if (bits.routes == false && !bits.completes_32 && bits.egress_blocked) fault = Fault::no_routing;
    passes = bits.routes == true && completes && bits.egress_blocked == false;
  }
  return {port, type, false, fault ? Answer::no : passes ? Answer::yes : Answer::unknown, fault};
}

std::optional<PortType> type_of_port(const Topology& topology, const Device& port) {
  if (port.registers.type) return port.registers.type;
  return topology.on_root_bus(port.address) ? std::optional(PortType::root) : std::nullopt;
}

Path walk(const Topology& topology, const Device& device) {
  Path path;
  climb(path, topology, device.address);
  path.own_fault = fault_of_device(device, path);
  if (path.own_fault || std::ranges::count(path.hops, Answer::no, &Hop::passes) > 0) {
    path.atomics = Answer::no;
    return path;
  }
  path.gap = gap_of(path);
  if (!path.gap) path.atomics = Answer::yes;
  return path;
}

}  // namespace keel::pci
