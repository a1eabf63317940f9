#include "machine/pcie.hpp"

#include <algorithm>

#include "base/strings.hpp"

namespace keel::machine {
namespace {

// Intel keeps its ports at fixed device numbers of bus 0, so even a tree without ids tells what they are.
std::string_view role_by_intel_slot(const pci::Topology& topology, const pci::Device& port) {
  const pci::Device* host_bridge = topology.find({port.address.domain, 0, 0, 0});
  const auto vendor = port.vendor || host_bridge == nullptr ? port.vendor : host_bridge->vendor;
  if (vendor != pci::intel_vendor_id || port.address.bus != 0) return {};
  const unsigned slot = port.address.device;
  if (slot >= 0x1a && slot <= 0x1d) return "chipset";
  return slot == 1 || slot == 6 ? "cpu" : "";
}

bool is_card_bridge(const PathPort& port) {
  const pci::Device& device = port.hop.device;
  const bool vega = device.id == PciId{pci::amd_cpu_vendor_id, 0x1470} ||
                    device.id == PciId{pci::amd_cpu_vendor_id, 0x1471} || device.name.starts_with("Vega");
  return port.hop.type != pci::PortType::root && !port.hop.gap_below &&
         (port.role == "card" || vega || device.vendor == amd_vendor_id);
}

// Vega and later cards have a switch of two ports in front of the GPU.
void mark_card_switch(std::vector<PathPort>& ports, const PcieGpu& gpu) {
  if (gpu.vendor != gpu::Vendor::amd || ports.size() < 2) return;
  const auto could_be = [&](const PathPort& port) {
    const pci::Device& device = port.hop.device;
    const bool nameless = !device.vendor && device.name.empty() && device.address.device == 0 &&
                          port.hop.type != pci::PortType::root && !port.hop.gap_below;
    return is_card_bridge(port) || (nameless && (!gpu.generation || gpu.generation->own_switch));
  };
  if (!could_be(ports[0]) || !could_be(ports[1])) return;
  for (const std::size_t i : {0U, 1U}) {
    ports[i].on_card = true;
    ports[i].role = "card";
  }
}

std::vector<LonePort> lone_ports(const PcieFacts& facts) {
  std::vector<LonePort> ports;
  const auto shows_no_path = [](const PcieGpu& gpu) { return !gpu.address; };
  if (facts.from_text && std::ranges::all_of(facts.gpus, shows_no_path)) {
    for (const auto& [address, device] : facts.topology.devices()) {
      if (!device.registers.routes || device.registers.type == pci::PortType::endpoint) continue;
      ports.push_back(
          {describe_port(facts.topology, judge_port(device, type_of_port(facts.topology, device)))});
    }
  }
  for (const pci::Device& device : facts.unplaced_ports) {
    ports.push_back({describe_port({}, judge_port(device, device.registers.type)), false});
  }
  return ports;
}

Answer answer_for_all(const PcieSurvey& survey, bool complaint) {
  if (complaint) return Answer::no;
  if (survey.gpus.empty() && survey.from_text) {
    const auto blocks = [](const LonePort& lone) { return lone.port.hop.passes == Answer::no; };
    return !survey.ports.empty() && std::ranges::all_of(survey.ports, blocks) ? Answer::no : Answer::unknown;
  }
  Answer all = Answer::yes;
  for (const GpuPcie& one : survey.gpus) {
    if (one.gpu.vendor != gpu::Vendor::amd || one.atomics.answer == Answer::yes) continue;
    if (all != Answer::no) all = one.atomics.answer;
  }
  return all;
}

}  // namespace

PathPort describe_port(const pci::Topology& topology, const pci::Hop& hop) {
  PathPort port{hop, {}, {}, false};
  const pci::Device& device = hop.device;
  if (const auto listed = catalog::find_port(device.id, device.name)) {
    port.role = listed->role;
    port.samples = listed->samples;
  } else if (contains(device.name, "Thunderbolt")) {
    port.role = "thunderbolt";
  } else if (device.vendor == 0x1b36 || device.vendor == 0x15ad || contains(device.name, "QEMU")) {
    port.role = "virtual";
  } else if (hop.type == pci::PortType::root) {
    port.role = role_by_intel_slot(topology, device);
    if (port.role == "chipset") port.samples = catalog::intel_chipset_samples();
  } else if (contains(device.name, "Chipset")) {
    port.role = "chipset";
  }
  return port;
}

GpuPath trace_path(const PcieFacts& facts, const PcieGpu& gpu) {
  GpuPath path;
  const pci::Device* device = gpu.address ? facts.topology.find(*gpu.address) : nullptr;
  if (device == nullptr) {
    path.walk.gap = pci::Gap::bridges_missing;
    return path;
  }
  path.gpu = *device;
  path.walk = walk(facts.topology, *device);
  for (const pci::Hop& hop : path.walk.hops) path.ports.push_back(describe_port(facts.topology, hop));
  mark_card_switch(path.ports, gpu);
  return path;
}

PcieSurvey survey_pcie(const PcieFacts& facts, const std::optional<Selection>& chosen) {
  std::vector<GpuPcie> all;
  for (const PcieGpu& gpu : facts.gpus) {
    GpuPcie& one = all.emplace_back();
    one.index = all.size() - 1;
    one.gpu = gpu;
    one.path = trace_path(facts, gpu);
    one.atomics = judge_atomics(facts, gpu, one.path);
    one.advice = advise(facts, gpu, one.path, one.atomics);
    one.link = judge_link(gpu, one.path);
    one.bar = judge_bar(gpu, one.path);
  }
  PcieSurvey survey;
  survey.from_text = facts.from_text;
  survey.notes = facts.notes;
  survey.ports = lone_ports(facts);
  const auto is_chosen = [&](std::size_t index) { return !chosen || std::ranges::count(*chosen, index) > 0; };
  for (std::size_t first = 0; first < all.size(); ++first) {
    for (std::size_t second = first + 1; second < all.size(); ++second) {
      if (is_chosen(first) || is_chosen(second)) {
        survey.peers.push_back(judge_peers(facts, all[first], all[second]));
      }
    }
  }
  const bool unexplained = facts.unplaced_complaint && std::ranges::none_of(all, [](const GpuPcie& one) {
                             return one.gpu.vendor == gpu::Vendor::amd && one.atomics.answer == Answer::no;
                           });
  if (unexplained) {
    survey.notes.emplace_back("The log says that an AMD GPU lacks atomics, but not which of them.");
  }
  for (GpuPcie& one : all) {
    if (is_chosen(one.index)) survey.gpus.push_back(std::move(one));
  }
  survey.all_well = answer_for_all(survey, unexplained && survey.gpus.size() == all.size());
  return survey;
}

}  // namespace keel::machine
