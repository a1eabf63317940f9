// What the facts about PCIe mean for each GPU. Everything here is pure.
#pragma once

#include <array>

#include "catalog/ports.hpp"
#include "machine/pcie_facts.hpp"
#include "pci/walk.hpp"

namespace keel::machine {

using pci::Answer;

// Enough with any version of lspci: the oldest do not decode the bits, but print them.
inline constexpr std::string_view full_lspci_command = "sudo lspci -nnvvxxx";

enum class Evidence : std::uint8_t {
  xgmi,
  kfd_flags,
  kernel_log,
  hip_log,
  chip,
  registers,
  port_table,
  elimination,
  assumed,
  requester_bit,
  kfd_absence,
};
constexpr std::string_view name_of(Evidence evidence) {
  return std::array<std::string_view, 11>{"xgmi",    "kfd-flags",     "kernel-log", "hip-log",
                                          "chip",    "registers",     "port-table", "elimination",
                                          "assumed", "requester-bit", "kfd-absence"}[static_cast<std::size_t>(
      evidence)];
}

struct PathPort {
  pci::Hop hop;
  std::string_view role;  // As in catalog::Port.
  catalog::Samples samples;
  bool on_card = false;
};

struct GpuPath {
  pci::Path walk;
  pci::Device gpu;              // Blank if the GPU has no place in the tree.
  std::vector<PathPort> ports;  // The walk's hops, with what the tables know of them.
};

PathPort describe_port(const pci::Topology& topology, const pci::Hop& hop);
GpuPath trace_path(const PcieFacts& facts, const PcieGpu& gpu);

struct Blocker {
  PathPort port;  // Or the GPU itself.
  pci::Fault why = pci::Fault::neither;
  Evidence evidence = Evidence::registers;
};

struct AtomicsVerdict {
  Answer answer = Answer::unknown;  // What programs will meet.
  Answer likely = Answer::unknown;  // Where that is unknown, which way the hints point.
  std::vector<Evidence> evidence;   // What decided, then what agrees.
  std::vector<Blocker> blockers;    // Nearest the GPU first.
  std::vector<Blocker> suspects;    // Not shown to block, but likely to.
  std::vector<std::string> notes;
};

AtomicsVerdict judge_atomics(const PcieFacts& facts, const PcieGpu& gpu, const GpuPath& path);

struct Remedy {
  std::string_view id;
  std::string text;
};

struct AtomicsAdvice {
  std::vector<std::string> breaks, works;
  std::vector<Remedy> remedies;
  std::optional<std::string> command;  // The one that would settle what is open.
};

AtomicsAdvice advise(const PcieFacts& facts, const PcieGpu& gpu, const GpuPath& path,
                     const AtomicsVerdict& verdict);

struct SlotLink {
  pci::LinkState now;
  pci::LinkState best;  // The lesser of the two ends.
  pci::LinkState card, slot;
  std::string_view source;  // "registers", "kernel-log" or "nvml".
  std::string_view
      why;  // Without a present state: "integrated", "asleep", "timed-out", "card-switch", "not-shown".
  // A link nearer the CPU that carries less.
  std::optional<std::pair<PciAddress, pci::LinkState>> bottleneck;

  pci::Flag narrowed() const;
  pci::Flag slowed() const;
};

struct VramBar {
  gpu::Count bytes, max_bytes, vram_bytes;
  pci::Flag resizable;
  pci::Flag covers_vram;
  bool no_room = false;  // amdgpu tried to enlarge it.
};

SlotLink judge_link(const PcieGpu& gpu, const GpuPath& path);
VramBar judge_bar(const PcieGpu& gpu, const GpuPath& path);

struct GpuPcie {
  std::size_t index = 0;
  PcieGpu gpu;
  GpuPath path;
  AtomicsVerdict atomics;
  AtomicsAdvice advice;
  SlotLink link;
  VramBar bar;
};

struct PeerToPeer {
  std::size_t first = 0, second = 0;
  Answer answer = Answer::unknown;
  std::string_view why, text;
};

PeerToPeer judge_peers(const PcieFacts& facts, const GpuPcie& first, const GpuPcie& second);

struct LonePort {
  PathPort port;
  bool has_address = true;
};

struct PcieSurvey {
  bool from_text = false;
  std::vector<GpuPcie> gpus;
  std::vector<PeerToPeer> peers;  // The pairs with a chosen GPU in them.
  std::vector<LonePort> ports;    // Those of a text that shows no GPU below them.
  std::vector<std::string> notes;
  // "No" if an AMD GPU lacks atomics. CUDA does not need them, so NVIDIA's do not count.
  Answer all_well = Answer::yes;
};

// Of the chosen GPUs, or of all.
PcieSurvey survey_pcie(const PcieFacts& facts, const std::optional<Selection>& chosen = std::nullopt);

}  // namespace keel::machine
