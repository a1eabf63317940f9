#include "amd/kfd_usage.hpp"

#include <set>

#include "base/strings.hpp"

namespace keel::amd {
namespace {

constexpr std::uint64_t xgmi_link = 11;
constexpr std::uint64_t no_peer_to_peer = 16;

std::set<std::uint64_t> gpus_with_queues(host::Host& host, const std::string& process) {
  std::set<std::uint64_t> ids;
  for (const host::Entry& queue : host.entries(process + "/queues")) {
    if (const auto id = host.number(formatted("{}/queues/{}/gpuid", process, queue.name))) ids.insert(*id);
  }
  return ids;
}

}  // namespace

gpu::Connections kfd_connections(host::Host& host, const Kfd& kfd, PciAddress gpu) {
  gpu::Connections connections;
  const auto own = kfd.nodes_of_gpu.find(gpu);
  if (own == kfd.nodes_of_gpu.end()) {
    connections.left_out_by_kfd = kfd.present && kfd.unreadable.empty();
    return connections;
  }
  // Partitions share the package's links, so one of them tells all. io_links are direct; p2p_links go
  // through a CPU or a switch, and lead to another GPU only where the kernel allows peer-to-peer.
  const KfdNode& node = kfd.nodes.at(own->second.front());
  connections.complete = true;
  for (const std::string_view folder : {"io_links", "p2p_links"}) {
    for (const Properties& link : read_children(host, node, folder)) {
      const auto number = link["node_to"];
      const auto flags = link["flags"];
      if (!number) continue;
      const auto fabric = link["type"] == xgmi_link ? gpu::Fabric::xgmi : gpu::Fabric::pcie;
      const auto other = kfd.nodes.find(*number);
      const bool listed = other != kfd.nodes.end();
      if (listed && other->second.gpu && other->second.gpu != gpu) {
        const auto megabytes = link.nonzero("max_bandwidth");
        connections.peers.try_emplace(*other->second.gpu, fabric, std::nullopt,
                                      megabytes ? gpu::Count(*megabytes * 1'000'000) : std::nullopt,
                                      (flags.value_or(0) & no_peer_to_peer) == 0);
      }
      // Node 0 is always a CPU, also where a recording lacks it.
      const bool to_cpu = listed
                              ? !other->second.is_gpu || other->second.properties.nonzero("cpu_cores_count")
                              : *number == 0;
      if (fabric == gpu::Fabric::xgmi && !to_cpu && (!listed || !other->second.gpu)) {
        connections.complete = false;
      }
      if (to_cpu && flags && folder == "io_links" && !connections.to_cpu) {
        connections.to_cpu = {fabric, *flags};
      }
    }
  }
  return connections;
}

tl::expected<std::vector<gpu::Client>, Why> kfd_clients(host::Host& host, const gpu::Identity& gpu) {
  std::vector<gpu::Client> clients;
  const std::string folder = formatted("{}/proc", kfd_folder);
  const auto processes = host.list(folder);
  if (!processes) {
    if (processes.error() == ENOENT) return clients;
    return tl::unexpected(host::reason_for(processes.error()));
  }
  for (const host::Entry& entry : *processes) {
    const auto pid = parse_unsigned(entry.name);
    if (!pid) continue;
    const std::string process = folder + '/' + entry.name;
    const std::set<std::uint64_t> queued = gpus_with_queues(host, process);
    gpu::Client client;
    for (const gpu::Partition& partition : gpu.partitions) {
      if (!partition.kfd_gpu_id) continue;
      // The file is there for every GPU that the process could use.
      const gpu::Count memory = host.number(formatted("{}/vram_{}", process, *partition.kfd_gpu_id));
      const bool has_queue = queued.contains(*partition.kfd_gpu_id);
      if (memory.value_or(0) == 0 && !has_queue) continue;
      client.partitions.push_back(partition.index);
      // The kernel prints a signed counter as unsigned, so one that went below zero looks enormous.
      if (memory < std::uint64_t{1} << 60U) gpu::add_to(client.memory_bytes, memory);
      // This one reads registers, which is harmless only because a queue keeps the GPU awake.
      if (has_queue && !pci::is_asleep(host, gpu.device.path)) {
        gpu::add_to(client.compute_units_in_use,
                    host.number(formatted("{}/stats_{}/cu_occupancy", process, *partition.kfd_gpu_id)));
      }
    }
    if (client.partitions.empty()) continue;
    client.host_pid = *pid;
    client.source = "kfd";
    client.pasid = host.number(process + "/pasid");
    clients.push_back(std::move(client));
  }
  return clients;
}

}  // namespace keel::amd
