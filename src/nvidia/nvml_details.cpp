#include "nvidia/nvml_details.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "base/strings.hpp"

namespace keel::nvidia {
namespace {

using gpu::Count;

constexpr std::uint64_t most_instances = 64;
constexpr unsigned most_nvlinks = 36;

struct Architecture {
  std::uint64_t from, to;  // Compute capabilities, as in sm_86.
  const char* family;
  std::uint64_t cores_per_multiprocessor;
};

// NVML counts cores, not multiprocessors.
constexpr auto architectures = std::to_array<Architecture>({
    {30, 37, "Kepler", 192},
    {50, 53, "Maxwell", 128},
    {60, 60, "Pascal", 64},
    {61, 62, "Pascal", 128},
    {70, 72, "Volta", 64},
    {75, 75, "Turing", 64},
    {80, 80, "Ampere", 64},
    {86, 87, "Ampere", 128},
    {89, 89, "Ada Lovelace", 128},
    {90, 90, "Hopper", 128},
    {100, 121, "Blackwell", 128},
});

const Architecture* architecture_of(const std::optional<std::string>& target) {
  const auto number = target ? parse_unsigned(target->substr(3)) : std::nullopt;
  const auto* found = std::ranges::find_if(architectures, [&](const Architecture& row) {
    return number && *number >= row.from && *number <= row.to;
  });
  return found == architectures.end() ? nullptr : found;
}

std::vector<gpu::Partition> mig_instances(const NvmlDevice& device) {
  std::vector<gpu::Partition> partitions;
  const std::uint64_t slots = std::min(device.number("mig_slots").value_or(0), most_instances);
  for (std::uint64_t slot = 0; slot < slots; ++slot) {
    const NvmlDevice instance = device.instance(slot);
    gpu::Partition partition;
    partition.index = slot;
    partition.uuid = instance.text("uuid");
    if (!partition.uuid) continue;  // An empty slot.
    partition.compute_units = instance.number("attributes");
    partition.gpu_instance = instance.number("gpu_instance");
    partition.compute_instance = instance.number("compute_instance");
    partitions.push_back(std::move(partition));
  }
  return partitions;
}

Count hertz(Count megahertz) {
  return megahertz.value_or(0) == 0 ? std::nullopt : Count(*megahertz * 1'000'000);
}

gpu::Ecc ecc_of(const NvmlDevice& device) {
  gpu::Ecc ecc;
  const auto mode = device.ask("ecc_mode");
  if (!mode) ecc.why = mode.error();
  if (mode) ecc.enabled = mode->starts_with('1');
  const gpu::Ecc::Block all{"all", device.number("ecc_corrected"), device.number("ecc_uncorrected"), {}};
  if (all.corrected || all.uncorrected) {
    ecc.blocks.push_back(all);
    ecc.why.reset();
  }
  return ecc;
}

// A process on one instance. One that both draws and computes is in two lists, with the same memory.
using Uses = std::map<std::tuple<std::uint64_t, Count, Count>, Count>;

gpu::OrWhy<void> add_uses(Uses& uses, const NvmlDevice& device) {
  for (const std::string_view query : {"compute_processes", "graphics_processes", "mps_processes"}) {
    const auto lines = device.ask(query);
    if (!lines && query == "compute_processes") return tl::unexpected(lines.error());
    if (!lines) continue;
    for (std::string_view line : split(*lines, '\n')) {
      const Count pid = parse_unsigned(take_word(line));
      const Count memory = parse_unsigned(take_word(line));
      const Count gpu_instance = parse_unsigned(take_word(line));
      if (!pid) continue;
      Count& known = uses[{*pid, gpu_instance, parse_unsigned(take_word(line))}];
      if (memory != UINT64_MAX) known = std::max(known, memory);
    }
  }
  return {};
}

}  // namespace

void identify(const NvmlDevice& device, gpu::Identity& identity) {
  const auto name = device.text("name");
  if (!name) return;
  identity.name = *name;
  identity.uuid = device.text("uuid");
  if (const Count id = identity.device.id ? std::nullopt : device.number("pci_id")) {
    identity.device.id = PciId{static_cast<std::uint16_t>(*id), static_cast<std::uint16_t>(*id >> 16U)};
  }
  const Count major = device.number("compute_capability", 0);
  const Count minor = device.number("compute_capability", 1);
  if (major && minor) identity.target = formatted("sm_{}{}", *major, *minor);

  if (device.number("mig_mode") == 1) {
    identity.partitions = mig_instances(device);
    return;
  }
  gpu::Partition& whole = identity.partitions.emplace_back();
  whole.uuid = identity.uuid;
  const Architecture* architecture = architecture_of(identity.target);
  const std::uint64_t cores = device.number("cores").value_or(0);
  if (architecture != nullptr && cores > 0 && cores % architecture->cores_per_multiprocessor == 0) {
    whole.compute_units = cores / architecture->cores_per_multiprocessor;
  }
}

gpu::Details read_details(const NvmlDevice& device, const gpu::Identity& identity) {
  gpu::Details details;
  details.isa = identity.target;
  if (const Architecture* architecture = architecture_of(identity.target)) {
    details.family = architecture->family;
    details.wave_size = 32;
  }
  details.max_clock_hz = hertz(device.number("max_clock_sm"));
  details.max_memory_clock_hz = hertz(device.number("max_clock_memory"));
  if (const Count bits = device.number("memory_bus_width"); bits != 0) details.memory_bus_bits = bits;
  if (const auto version = device.text("vbios_version")) details.firmware["vbios"] = *version;
  if (device.number("mig_mode") == 1) details.compute_partition = "MIG";
  for (const gpu::Partition& partition : identity.partitions) {
    const NvmlDevice part = details.compute_partition ? device.instance(partition.index) : device;
    Count bytes = part.number("memory");
    if (!bytes) bytes = part.number("memory_v1");
    if (bytes) details.pools.push_back({partition.index, "global", *bytes, std::nullopt, {}});
  }
  details.ecc = ecc_of(device);
  return details;
}

// From Ampere on, rows are remapped in place of pages being retired.
gpu::Health read_health(const NvmlDevice& device) {
  gpu::Health health;
  gpu::add_to(health.pages_retired, device.number("pages_retired"));
  gpu::add_to(health.pages_retired, device.number("rows_remapped"));
  health.pages_pending = device.number("pages_pending") > 0 || device.number("rows_pending") > 0;
  health.pages_unfixable = device.number("rows_failed") > 0;
  for (unsigned link = 0; link < most_nvlinks; ++link) {
    if (const Count state = device.number(formatted("nvlink_state.{}", link))) {
      gpu::add_to(*state == 1 ? health.links_up : health.links_down, 1);
    }
  }
  if (const Count limit = device.number("temperature_slowdown"); limit > 0) {
    health.critical_temperatures[Metric::temperature_edge] = static_cast<double>(*limit);
  }
  return health;
}

gpu::Connections read_connections(const NvmlDevice& device, const std::vector<PciAddress>& other_gpus) {
  gpu::Connections connections;
  connections.pcie_generation = device.number("pcie_generation");
  connections.pcie_width = device.number("pcie_width");
  connections.pcie_max_generation = device.number("pcie_max_generation");
  connections.pcie_max_width = device.number("pcie_max_width");

  connections.complete = device.text("name").has_value();
  constexpr std::uint64_t nvswitch = 2;
  for (unsigned link = 0; link < most_nvlinks; ++link) {
    if (device.number(formatted("nvlink_state.{}", link)) != 1) continue;
    if (device.number(formatted("nvlink_remote_type.{}", link)) == nvswitch) {
      ++connections.switch_links;
    } else if (const auto peer =
                   PciAddress::parse(device.text(formatted("nvlink_remote.{}", link)).value_or(""))) {
      gpu::Connections::Peer& entry = connections.peers[*peer];
      entry.fabric = gpu::Fabric::nvlink;
      entry.links = entry.links.value_or(0) + 1;
    }
  }
  constexpr std::uint64_t status_unknown = 6;
  for (const PciAddress& other : other_gpus) {
    if (const Count status = device.number("peer_read." + other.text()); status && *status < status_unknown) {
      connections.peers[other].peer_to_peer = *status == 0;
    }
  }
  return connections;
}

gpu::OrWhy<std::vector<gpu::Client>> read_clients(const NvmlDevice& device, const gpu::Identity& identity) {
  Uses uses;
  auto listed = add_uses(uses, device);
  // With MIG, only a privileged user may ask the whole GPU.
  const bool ask_instances = !listed;
  for (const gpu::Partition& partition : identity.partitions) {
    if (ask_instances && partition.gpu_instance && add_uses(uses, device.instance(partition.index))) {
      listed = {};
    }
  }
  if (!listed) return tl::unexpected(listed.error());

  std::vector<gpu::Client> clients;
  for (const auto& [key, memory] : uses) {
    const auto& [pid, gpu_instance, compute_instance] = key;
    if (clients.empty() || clients.back().host_pid != pid) clients.push_back({pid, "nvml", {}, {}, {}, {}});
    gpu::Client& client = clients.back();
    gpu::add_to(client.memory_bytes, memory);
    for (const gpu::Partition& partition : identity.partitions) {
      if (!partition.gpu_instance ||
          (partition.gpu_instance == gpu_instance && partition.compute_instance == compute_instance)) {
        client.partitions.push_back(partition.index);
      }
    }
  }
  return clients;
}

}  // namespace keel::nvidia
