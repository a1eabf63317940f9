// What dmesg or journalctl says about the PCI tree and about amdgpu's start.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "pci/topology.hpp"
#include "text/paste.hpp"

namespace keel::pci {

// Lines about one AMD GPU. Some name it by its address, some by its id and some not at all.
struct LoggedGpu {
  std::optional<PciAddress> address;
  std::optional<PciId> id;
  bool complained = false;      // "PCIE atomic ops is not supported"
  bool skipped_by_kfd = false;  // "PCI rejects atomics"
  bool added_by_kfd = false;
  bool started_quietly = false;  // The log shows its start in such a way that a complaint would be in it.
  bool no_room_for_bar = false;
  std::optional<std::uint64_t> vram_bytes, bar_bytes;
};

struct KernelLog {
  std::vector<Device> devices;
  std::vector<LoggedGpu> gpus;
  bool hostcall_refused = false;  // HIP's "Pcie atomics not enabled", which is pasted with it.
  bool several_boots = false;     // Only the last one counts.
  std::optional<std::string> hypervisor;
};

KernelLog read_kernel_log(std::span<const text::PastedLine> lines);

}  // namespace keel::pci
