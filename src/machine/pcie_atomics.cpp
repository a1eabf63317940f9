// Whether programs will find atomics, and which port is to blame if not.
#include <algorithm>

#include "machine/pcie.hpp"

namespace keel::machine {
namespace {

using AtomicsKind = catalog::Generation::Atomics;
using Admitted = catalog::Generation::Admitted;

constexpr std::uint64_t link_enabled = 1;
constexpr std::uint64_t link_lacks_32_bits = 4;
constexpr std::uint64_t link_lacks_64_bits = 8;
constexpr std::uint64_t link_lacks_both = link_lacks_32_bits | link_lacks_64_bits;

struct Witness {
  Evidence evidence;
  Answer says;
};

// As ROCm reads them: the other bits count only with the first, and HIP is content with either width.
Answer word_of_kfd(const PcieGpu& gpu) {
  const auto& link = gpu.connections.to_cpu;
  if (!link || (link->flags & link_enabled) == 0) return Answer::unknown;
  return pci::answer_of((link->flags & link_lacks_both) != link_lacks_both);
}

bool path_decides(const PcieGpu& gpu) {
  const auto& link = gpu.connections.to_cpu;
  return !gpu.virtual_function && !gpu.is(AtomicsKind::built_in) &&
         !(link && link->fabric == gpu::Fabric::xgmi);
}

// The weightiest first. What the driver decided at its start is what programs meet, whatever the registers
// say now; but its silence proves less than they do.
std::vector<Witness> witnesses_of(const PcieGpu& gpu, const GpuPath& path) {
  std::vector<Witness> heard;
  const auto hear = [&](bool speaks, Evidence evidence, Answer says) {
    if (speaks && says != Answer::unknown) heard.push_back({evidence, says});
  };
  const auto& link = gpu.connections.to_cpu;
  const bool complained = gpu.log.complained || gpu.log.skipped_by_kfd;
  const bool needs_them =
      gpu.generation && gpu.generation->admitted == Admitted::never && !gpu.virtual_function;
  hear(link && link->fabric == gpu::Fabric::xgmi, Evidence::xgmi, Answer::yes);
  hear(link && link->fabric != gpu::Fabric::xgmi, Evidence::kfd_flags, word_of_kfd(gpu));
  hear(complained, Evidence::kernel_log, Answer::no);
  hear(gpu.hostcall_refused, Evidence::hip_log, Answer::no);
  hear(gpu.is(AtomicsKind::built_in), Evidence::chip, Answer::yes);
  hear(gpu.is(AtomicsKind::never), Evidence::chip, Answer::no);
  hear(path_decides(gpu), Evidence::registers, path.walk.atomics);
  hear(!complained && (gpu.log.started_quietly || (needs_them && gpu.log.added_by_kfd)), Evidence::kernel_log,
       Answer::yes);
  return heard;
}

pci::Fault usual_fault(const PathPort& port) {
  if (!port.hop.type) return pci::Fault::neither;
  return port.hop.type == pci::PortType::root ? pci::Fault::no_completer : pci::Fault::no_routing;
}

bool is_unread(const PathPort& port) { return port.hop.passes == Answer::unknown; }
bool likely_passes(const PathPort& port) {
  return port.hop.passes == Answer::yes ||
         (is_unread(port) &&
          (port.samples.all_pass() || port.on_card || port.hop.device.registers.routes == true) &&
          !port.samples.all_fail());
}

// People paste the port that they suspect, and not always the tree that puts it above the GPU.
std::optional<Blocker> only_blocking_port(const PcieFacts& facts, const PcieGpu& gpu) {
  std::optional<Blocker> found;
  for (const auto& [address, device] : facts.topology.devices()) {
    if (!device.registers.routes || device.registers.type == pci::PortType::endpoint) continue;
    if (gpu.address &&
        (device.secondary || address.domain != gpu.address->domain || address.bus >= gpu.address->bus)) {
      continue;
    }
    const pci::Hop hop = judge_port(device, type_of_port(facts.topology, device));
    if (found || !hop.fault) return std::nullopt;
    found = {describe_port(facts.topology, hop), *hop.fault, Evidence::assumed};
  }
  return found;
}

void find_blockers(AtomicsVerdict& verdict, const PcieFacts& facts, const PcieGpu& gpu, const GpuPath& path) {
  if (path.walk.own_fault) {
    PathPort itself;
    itself.hop.device = path.gpu;
    verdict.blockers.push_back({itself, *path.walk.own_fault, Evidence::registers});
  }
  const bool open = verdict.answer != Answer::yes && path_decides(gpu) && !gpu.is(AtomicsKind::never);
  const bool unexplained = open && verdict.answer == Answer::no && path.walk.atomics == Answer::unknown;
  for (const PathPort& port : path.ports) {
    if (port.hop.fault) verdict.blockers.push_back({port, *port.hop.fault, Evidence::registers});
    if (open && is_unread(port) && port.samples.all_fail()) {
      (unexplained ? verdict.blockers : verdict.suspects)
          .push_back({port, usual_fault(port), Evidence::port_table});
    }
  }
  if (!unexplained) return;
  if (!verdict.blockers.empty()) return verdict.evidence.push_back(Evidence::port_table);
  if (!path.walk.whole()) {
    if (auto blocker = only_blocking_port(facts, gpu)) verdict.blockers.push_back(std::move(*blocker));
    return;
  }
  // One port is left, or the two of a switch.
  std::vector<PathPort> left = path.ports;
  std::erase_if(left, likely_passes);
  const auto is_root = [](const PathPort& port) { return port.hop.type == pci::PortType::root; };
  if (left.size() > 2 || (left.size() == 2 && std::ranges::any_of(left, is_root))) return;
  for (const PathPort& port : left) {
    verdict.suspects.push_back({port, usual_fault(port), Evidence::elimination});
  }
}

void weigh_hints(AtomicsVerdict& verdict, const PcieGpu& gpu, const GpuPath& path) {
  const auto hint = [&](bool applies, Evidence evidence, Answer likely) {
    if (!applies || verdict.likely != Answer::unknown) return;
    verdict.likely = likely;
    verdict.evidence.push_back(evidence);
  };
  const bool driven = gpu.driver == "amdgpu";
  const bool can_be_refused = gpu.generation && (gpu.generation->admitted == Admitted::never ||
                                                 gpu.generation->admitted == Admitted::by_firmware);
  const bool has_root = path.walk.whole() && path.walk.gap != pci::Gap::no_root_port;
  hint(!verdict.suspects.empty(), Evidence::port_table, Answer::no);
  hint(driven && can_be_refused && gpu.connections.left_out_by_kfd, Evidence::kfd_absence, Answer::no);
  hint(has_root && std::ranges::all_of(path.ports, likely_passes), Evidence::port_table, Answer::yes);
  // amdgpu sets the bit where the path works, but it has been seen wrong both ways.
  const pci::Flag requester = path.gpu.registers.requester;
  hint(driven && requester, Evidence::requester_bit, pci::answer_of(requester == true));
}

void note_disagreements(AtomicsVerdict& verdict, const PcieGpu& gpu, const GpuPath& path) {
  const auto note_if = [&](bool applies, const char* note) {
    if (applies) verdict.notes.emplace_back(note);
  };
  const bool by_path = path_decides(gpu) && !gpu.is(AtomicsKind::never);
  note_if(by_path && verdict.answer == Answer::no && path.walk.atomics == Answer::yes,
          "The registers allow atomics, yet the driver found none when it started. Either the bits were "
          "forced since, which does not make them work, or the evidence is from different boots.");
  note_if(by_path && path.walk.atomics == Answer::no &&
              (verdict.answer == Answer::yes || gpu.log.started_quietly) && !gpu.log.complained,
          "The registers forbid atomics, yet the driver did not object when it started. If the bits were "
          "forced for that, GPU work can freeze.");
  note_if(
      by_path && verdict.answer == Answer::yes && verdict.evidence.front() == Evidence::kfd_flags &&
          std::ranges::any_of(
              path.ports, [](const PathPort& port) { return is_unread(port) && port.samples.all_fail(); }),
      "KFD reports atomics through a port that blocks them in every sample. Its firmware may differ; if the "
      "bits were forced, GPU work can freeze.");
  for (const PathPort& port : path.ports) {
    if (!by_path || port.hop.passes != Answer::yes || !port.samples.all_fail() ||
        !port.hop.device.registers.routes) {
      continue;
    }
    verdict.notes.push_back(
        formatted("{} advertises atomics, unlike every sample of its kind. Its firmware may differ; if the "
                  "bits were forced, GPU work can freeze.",
                  port.hop.device.address.text()));
  }
  const auto& link = gpu.connections.to_cpu;
  const std::uint64_t lacks = link ? link->flags & link_lacks_both : 0;
  note_if(lacks != 0 && (link->flags & link_enabled) == 0,
          "KFD's flags deny atomics but are not marked as enabled, so ROCm ignores them.");
  note_if(lacks != 0 && lacks != link_lacks_both && (link->flags & link_enabled) != 0,
          "KFD reports atomics of one width only, which is enough for HIP's check.");
}

}  // namespace

AtomicsVerdict judge_atomics(const PcieFacts& facts, const PcieGpu& gpu, const GpuPath& path) {
  AtomicsVerdict verdict;
  for (const Witness& witness : witnesses_of(gpu, path)) {
    if (verdict.answer == Answer::unknown) verdict.answer = witness.says;
    if (witness.says == verdict.answer) verdict.evidence.push_back(witness.evidence);
  }
  find_blockers(verdict, facts, gpu, path);
  if (verdict.answer == Answer::unknown && path_decides(gpu)) weigh_hints(verdict, gpu, path);
  note_disagreements(verdict, gpu, path);
  return verdict;
}

}  // namespace keel::machine
