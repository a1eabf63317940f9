#include "machine/processes.hpp"

#include <algorithm>
#include <tuple>

#include "base/strings.hpp"
#include "machine/open_nodes.hpp"
#include "machine/surroundings.hpp"

namespace keel::machine {
namespace {

using gpu::Count;

struct NodeOwner {
  std::size_t gpu;
  Count partition;
};

// A partition's DRM node hangs from a platform device, so its fdinfo names no PCI address.
std::map<std::string, NodeOwner> owners_of_nodes(const Machine& machine, const Selection& chosen) {
  std::map<std::string, NodeOwner> owners;
  for (const std::size_t index : chosen) {
    const gpu::Identity& gpu = machine[index];
    // NVIDIA's DRM nodes carry no figures, and NVML lists their users.
    if (gpu.device.driver == "nvidia" || gpu.device.path.empty()) continue;
    for (const host::Entry& entry : machine.host()->entries(gpu.device.path + "/drm")) {
      owners[entry.name] = {index, std::nullopt};
    }
    for (const gpu::Partition& partition : gpu.partitions) {
      if (partition.render_minor) {
        owners[formatted("renderD{}", *partition.render_minor)] = {index, partition.index};
      }
    }
  }
  return owners;
}

class Ledger {
 public:
  Ledger(const Machine& machine, const Selection& chosen, bool in_namespace)
      : machine_(machine),
        chosen_(chosen),
        in_namespace_(in_namespace),
        owners_(owners_of_nodes(machine, chosen)) {}

  void add_compute_client(std::size_t gpu, const gpu::Client& client, const OpenNodes& nodes) {
    const Count pid = local_pid(client, nodes);
    Process& process = entry(gpu, pid, client.host_pid);
    // NVML's number may be this namespace's own, depending on the driver.
    if (!in_namespace_ || pid != client.host_pid) process.host_pid = client.host_pid;
    process.memory_bytes = client.memory_bytes;
    process.compute_units_in_use = client.compute_units_in_use;
    process.partitions.insert(client.partitions.begin(), client.partitions.end());
    process.sources.insert(client.source);
  }

  // Descriptors that were duplicated or inherited repeat a client. It goes to the process that the compute
  // driver knows, else to the lowest number that is no seat manager.
  void add_drm_clients(const OpenNodes& nodes) {
    std::map<std::tuple<std::size_t, Count, Count, std::uint64_t>, std::vector<const OpenDrmNode*>> clients;
    for (const OpenDrmNode& node : nodes.drm) {
      const auto owner = owner_of(node);
      const gpu::DrmClient& client = node.client;
      if (owner) {
        clients[{owner->gpu, client.id, client.pasid, client.id || client.pasid ? 0 : node.pid}].push_back(
            &node);
      }
    }
    std::map<Process*, Count> drm_memory;
    for (const auto& [key, holders] : clients) {
      const std::size_t gpu = std::get<0>(key);
      const auto known = std::ranges::find_if(holders, [&](const OpenDrmNode* holder) {
        const auto found = entries_.find({gpu, false, holder->pid});
        return found != entries_.end() && found->second.sources.contains("kfd");
      });
      const OpenDrmNode& node = known == holders.end() ? likeliest_owner(holders) : **known;
      if (is_unused(node.client)) continue;
      Process& process = entry(gpu, node.pid, 0);
      add_drm_client(process, node);
      gpu::add_to(drm_memory[&process], node.client.memory_bytes);
      for (const OpenDrmNode* holder : holders) {
        if (holder->pid != node.pid) process.shared_with.insert(holder->pid);
      }
    }
    // KFD's buffers are mapped through the render node, so both figures can hold them. A sum would count
    // twice.
    for (const auto& [process, bytes] : drm_memory) {
      process->memory_bytes = std::max(process->memory_bytes, bytes);
    }
  }

  std::vector<Process> processes() const {
    std::vector<Process> all;
    all.reserve(entries_.size());
    for (const auto& [key, process] : entries_) all.push_back(process);
    return all;
  }

 private:
  // A runtime opens every GPU that it can see, whether it uses it or not.
  static bool is_unused(const gpu::DrmClient& client) {
    return client.memory_bytes == 0 && client.shared_bytes.value_or(0) == 0 &&
           std::ranges::all_of(client.engine_nanoseconds,
                               [](const auto& engine) { return engine.second == 0; });
  }

  // logind opens the card for the desktop, and both it and init keep a copy of the descriptor.
  const OpenDrmNode& likeliest_owner(const std::vector<const OpenDrmNode*>& holders) const {
    const auto owner = std::ranges::find_if(holders, [&](const OpenDrmNode* holder) {
      const auto name = machine_.host()->text(formatted("proc/{}/comm", holder->pid));
      return name != "systemd" && name != "systemd-logind" && name != "elogind" && name != "seatd";
    });
    return owner == holders.end() ? *holders.front() : **owner;
  }

  void add_drm_client(Process& process, const OpenDrmNode& node) const {
    gpu::add_to(process.shared_bytes, node.client.shared_bytes);
    for (const auto& [engine, time] : node.client.engine_nanoseconds) {
      process.engine_nanoseconds[engine] += time;
    }
    if (const auto owner = owner_of(node); owner && owner->partition) {
      process.partitions.insert(*owner->partition);
    }
    process.sources.insert("fdinfo");
  }

  Process& entry(std::size_t gpu, Count pid, std::uint64_t host_pid) {
    Process& process = entries_[{gpu, !pid, pid.value_or(host_pid)}];
    process.gpu = gpu;
    process.pid = pid;
    if (!in_namespace_) process.host_pid = pid;
    return process;
  }

  std::optional<NodeOwner> owner_of(const OpenDrmNode& node) const {
    const auto by_node = owners_.find(node.node);
    const auto address = node.client.device;
    if (by_node != owners_.end() && (!address || machine_[by_node->second.gpu].address() == address)) {
      return by_node->second;
    }
    for (const std::size_t index : chosen_) {
      if (address && machine_[index].address() == address) return NodeOwner{index, std::nullopt};
    }
    return std::nullopt;
  }

  // In a container the same number may belong to any other process, so it needs a second sign.
  Count local_pid(const gpu::Client& client, const OpenNodes& nodes) const {
    if (!in_namespace_) return client.host_pid;
    if (client.pasid.value_or(0) != 0) {
      const auto same = std::ranges::find(nodes.drm, client.pasid,
                                          [](const OpenDrmNode& node) { return node.client.pasid; });
      if (same != nodes.drm.end()) return same->pid;
    }
    const std::string_view source = client.source;
    const bool here =
        (source == "nvml" || source == "amdsmi") && nodes.compute_users.contains(client.host_pid);
    return here ? Count(client.host_pid) : std::nullopt;
  }

  const Machine& machine_;
  const Selection& chosen_;
  bool in_namespace_;
  std::map<std::string, NodeOwner> owners_;
  std::map<std::tuple<std::size_t, bool, std::uint64_t>, Process> entries_;  // GPU, whether a host PID, PID.
};

void add_name(host::Host& host, Process& process) {
  if (!process.pid) return;
  const std::string status = host.read(formatted("proc/{}/status", *process.pid)).value_or("");
  std::string_view uids = value_of(status, "Uid", ':').value_or("");
  process.uid = parse_unsigned(take_word(uids));
  process.name = host.text(formatted("proc/{}/comm", *process.pid));
  if (const auto name = value_of(status, "Name", ':'); name && !process.name) process.name = *name;
}

}  // namespace

Processes find_processes(const Machine& machine, const Selection& chosen) {
  Processes found;
  if (chosen.empty()) return found;
  host::Host& host = *machine.host();
  const bool on_wsl = in_wsl(host);  // There a driver's number may even be Windows's.
  found.in_pid_namespace = on_wsl || in_pid_namespace(host);
  const OpenNodes nodes = find_open_nodes(machine);
  Ledger ledger(machine, chosen, found.in_pid_namespace);

  const auto answers =
      machine.ask(chosen, [](gpu::Backend& backend, const gpu::Identity&) { return backend.clients(); });
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    const auto clients = answers[i].value_or(tl::unexpected(Why::timed_out));
    found.has_compute_clients &= clients || clients.error() == Why::asleep;
    if (clients) {
      for (const gpu::Client& client : *clients) ledger.add_compute_client(chosen[i], client, nodes);
    } else if (clients.error() != Why::asleep) {
      found.notes.push_back(
          formatted("GPU {} did not list its processes: {}.", chosen[i], about(clients.error()).text));
    }
  }
  ledger.add_drm_clients(nodes);
  found.has_graphics_clients =
      nodes.recorded && !nodes.some_late && !nodes.some_refused && !found.in_pid_namespace;
  found.processes = ledger.processes();
  for (Process& process : found.processes) add_name(host, process);

  if (!nodes.recorded) {
    found.notes.emplace_back("There is no record of /proc, so names and graphics clients are unknown.");
  }
  if (nodes.some_late) {
    found.notes.emplace_back("Some processes did not answer in time, so their figures are missing.");
  }
  if (nodes.some_refused && std::ranges::any_of(chosen, [&](std::size_t i) {
        return machine[i].device.driver != "nvidia" && machine[i].device.driver != gpu::wsl_driver;
      })) {
    found.notes.emplace_back(
        "Some processes could not be inspected. Only root sees other users' graphics clients.");
  }
  // Each of WSL2's distributions has a PID namespace of its own, and is no container to its user.
  if (on_wsl) {
    found.notes.emplace_back(
        "This is WSL2, so programs of Windows and of other distributions may be missing. A host PID is not a "
        "number of this distribution.");
  } else if (std::ranges::any_of(found.processes, [](const Process& process) { return !process.pid; })) {
    found.notes.emplace_back(
        "This is a container, and the driver numbers processes as the host does. Do not use a host PID here: "
        "it "
        "names another process or none. Such a row may also be a process that is listed under its own PID.");
  } else if (found.in_pid_namespace) {
    found.notes.emplace_back("This is a container, so processes outside it may be missing.");
  }
  return found;
}

}  // namespace keel::machine
