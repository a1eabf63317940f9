#include "machine/recording.hpp"

#include <array>
#include <set>
#include <utility>

#include "base/strings.hpp"
#include "gpu/visit.hpp"
#include "host/recorder.hpp"
#include "machine/inventory.hpp"
#include "machine/open_nodes.hpp"
#include "machine/pcie_facts.hpp"
#include "machine/processes.hpp"
#include "machine/surroundings.hpp"
#include "pci/config_space.hpp"
#include "pci/id_database.hpp"

namespace keel::machine {
namespace {

// Those that change which GPUs a program sees, or what it takes them for. None holds a path.
constexpr auto gpu_variables = std::to_array<const char*>(
    {"CUDA_DEVICE_ORDER", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "HIP_VISIBLE_DEVICES",
     "HSA_OVERRIDE_GFX_VERSION", "HSA_XNACK", "NVIDIA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"});

// The sources that were not needed this time, so that a wrong reading can be set against them.
bool read_other_sources(host::Host& host, const pci::SysfsDevice& device) {
  if (device.path.empty()) return false;
  gpu::Presence presence(host, device);
  gpu::Visit visit(presence);
  for (const char* name : {"gpu_busy_percent", "mem_busy_percent"})
    (void)visit.text(device.path + '/' + name);
  for (const host::Entry& folder : host.entries(device.path + "/hwmon")) {
    const std::string path = device.path + "/hwmon/" + folder.name;
    for (const host::Entry& entry : host.entries(path)) {
      if (entry.kind == host::Kind::file && entry.name != "uevent") (void)visit.text(path + '/' + entry.name);
    }
  }
  return true;
}

void look_around(const Machine& machine) {
  host::Host& host = *machine.host();
  for (const char* name : gpu_variables) host.variable(name);
  for (const char* path : {"sys", "dev/kfd", "dev/nvidiactl", "dev/dxg"}) host.exists(path);
  for (const host::Entry& entry : host.entries("dev/dri")) host.exists("dev/dri/" + entry.name);
  host.text("proc/sys/kernel/osrelease");
  machine.ask(machine.all(), [host = machine.host()](gpu::Backend&, const gpu::Identity& gpu) {
    return read_other_sources(*host, gpu.device);
  });
}

std::string lines_starting(std::string_view text, std::initializer_list<std::string_view> starts) {
  std::string kept;
  for (const std::string_view line : split(text, '\n')) {
    if (std::ranges::any_of(starts, [&](std::string_view start) { return line.starts_with(start); })) {
      kept.append(line) += '\n';
    }
  }
  return kept;
}

// Sees the nodes in the order of their paths.
class PrivacyFilter {
 public:
  PrivacyFilter(const Machine& machine, const Processes& found) {
    for (const std::size_t i : machine.all()) {
      if (const auto id = machine[i].device.id; id && std::ranges::count(ids_, *id) == 0) ids_.push_back(*id);
    }
    for (const Process& process : found.processes) {
      if (process.pid) pids_.insert(*process.pid);
      pids_.insert(process.shared_with.begin(), process.shared_with.end());
    }
  }

  bool operator()(const std::string& path, host::Tree::Node& node) {
    const std::string_view name = last_component(path);
    if (node.kind == host::Kind::file && name == "pci.ids")
      node.content = pci::pci_ids_excerpt(node.content, ids_);
    if (node.kind == host::Kind::file && name == "amdgpu.ids")
      node.content = pci::amdgpu_ids_excerpt(node.content, ids_);
    if (node.kind == host::Kind::file && name == "config") pci::blank_serial_numbers(node.content);
    const auto names = split(path, '/');
    const auto pid = names.size() >= 2 && names[0] == "proc" ? parse_unsigned(names[1]) : std::nullopt;
    return !pid || keep_of_process(*pid, names, node);
  }

 private:
  bool keep_of_process(std::uint64_t pid, const std::vector<std::string_view>& names,
                       host::Tree::Node& node) {
    if (names.size() < 3 || node.kind == host::Kind::directory) return false;
    if (names[2] == "ns") return true;
    if (!pids_.contains(pid)) return false;
    if (names[2] == "status") node.content = lines_starting(node.content, {"Name:", "Uid:"});
    if (names.size() < 4) return true;
    const std::pair descriptor{pid, std::string(names[3])};
    if (names[2] == "fd") return is_gpu_node(node.content) && gpu_descriptors_.insert(descriptor).second;
    node.content = lines_starting(
        node.content, {"drm-driver", "drm-pdev", "drm-client-id", "drm-engine-", "drm-memory-",
                       "drm-resident-", "drm-total-", "drm-shared-", "pasid", "vram mem", "gtt mem"});
    return !node.content.empty() || gpu_descriptors_.contains(descriptor);
  }

  std::vector<PciId> ids_;
  std::set<std::uint64_t> pids_;
  std::set<std::pair<std::uint64_t, std::string>> gpu_descriptors_;
};

}  // namespace

host::Snapshot record(std::shared_ptr<host::Host> host, Deadline deadline) {
  const auto recorder = std::make_shared<host::Recorder>(std::move(host));
  const Machine machine(recorder, deadline);
  const Processes processes = find_processes(machine, machine.all());
  machine.sample(machine.all(), all_metrics);
  describe(machine, machine.all());
  gather_pcie(machine);
  explain_absence(machine);
  look_around(machine);
  return recorder->snapshot(PrivacyFilter(machine, processes));
}

}  // namespace keel::machine
