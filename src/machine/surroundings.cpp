#include "machine/surroundings.hpp"

#include <algorithm>
#include <array>

#include "base/strings.hpp"
#include "machine/wsl.hpp"
#include "nvidia/nvidia_gpu.hpp"

namespace keel::machine {
namespace {

struct Maker {
  std::uint16_t vendor;
  const char* name;
  bool is_hypervisor;
};

constexpr auto makers = std::to_array<Maker>({
    {0x8086, "Intel", false},
    {0x1a03, "ASPEED", false},
    {0x102b, "Matrox", false},
    {0x1234, "QEMU", true},
    {0x1b36, "QEMU", true},
    {0x1af4, "virtio", true},
    {0x15ad, "VMware", true},
    {0x1414, "Hyper-V", true},
    {0x80ee, "VirtualBox", true},
    {0x5853, "Xen", true},
});

const Maker* maker_of(std::optional<std::uint64_t> vendor) {
  const auto* found = std::ranges::find(makers, vendor.value_or(0), &Maker::vendor);
  return found == makers.end() ? nullptr : found;
}

std::optional<std::string> what_nvml_says(host::Host& host) {
  const auto devices = nvidia::devices_from_nvml(host);
  if (devices) return "NVIDIA's management library is installed and lists no GPU.";
  switch (devices.error()) {
    case ELIBACC:
    case ENOENT: return std::nullopt;
    case ENXIO: return "NVIDIA's management library is installed, but its kernel driver is not loaded.";
    case ELIBBAD:
      return "NVIDIA's library and kernel driver differ in version. After an update, a reboot cures that.";
    case EACCES: return "NVIDIA's management library was refused access to the GPUs.";
    default: return formatted("NVIDIA's management library failed: {}.", describe_errno(devices.error()));
  }
}

std::string what_the_bus_shows(host::Host& host) {
  const auto entries = pci::sysfs_entries(host);
  if (entries.empty()) return "No PCI device can be seen in /sys, so a GPU could not be seen there either.";
  std::vector<std::string> others;
  for (const pci::SysfsEntry& entry : entries) {
    if (!pci::is_display_or_accelerator(pci::class_of(host, entry.path).value_or(0))) continue;
    const Maker* maker = maker_of(host.hex(entry.path + "/vendor"));
    others.push_back(
        formatted("{} ({})", entry.address.text(), maker != nullptr ? maker->name : "another maker"));
  }
  if (others.empty()) {
    return formatted("The PCI bus shows {} device{}, and no display controller or accelerator among them.",
                     entries.size(), entries.size() == 1 ? "" : "s");
  }
  return formatted("The PCI bus has only display or accelerator devices that gpukeel does not read: {}.",
                   join(others, ", "));
}

std::vector<std::string> reasons_for_absence(host::Host& host) {
  std::vector<std::string> reasons;
  if (auto nvml = what_nvml_says(host)) reasons.push_back(std::move(*nvml));
  if (in_wsl(host)) {
    std::ranges::move(explain_absence_on_wsl(host), std::back_inserter(reasons));
    return reasons;
  }
  reasons.push_back(what_the_bus_shows(host));
  if (const auto name = hypervisor(host)) {
    reasons.push_back(
        formatted("This is a virtual machine ({}). It sees a GPU only if one is passed through.", *name));
  } else if (in_container(host)) {
    reasons.emplace_back("This is a container. Some runtimes hide the host's devices; try on the host.");
  } else if (!pci::sysfs_entries(host).empty()) {
    reasons.emplace_back(
        "If a card is fitted, check its seating and power cables, and \"Above 4G decoding\" in the firmware "
        "settings.");
  }
  return reasons;
}

}  // namespace

bool in_pid_namespace(host::Host& host) {
  // The kernel gives its first namespace this fixed number.
  const auto name = host.link("proc/self/ns/pid");
  return name ? *name != "pid:[4026531836]" : host.exists(".dockerenv") || host.exists("run/.containerenv");
}

bool in_container(host::Host& host) {
  return host.exists(".dockerenv") || host.exists("run/.containerenv") || in_pid_namespace(host);
}

bool in_wsl(host::Host& host) { return host.exists("dev/dxg"); }

bool shows_device_files(host::Host& host) {
  return host.origin() == host::Origin::live ||
         std::ranges::any_of(std::array{"dev/null", "dev/kfd", "dev/dri"},
                             [&](const char* path) { return host.exists(path); });
}

std::optional<std::string> hypervisor(host::Host& host) {
  const std::string maker = host.text("sys/class/dmi/id/sys_vendor").value_or("");
  for (const std::string_view name : {"QEMU", "VMware", "Xen", "Parallels"}) {
    if (contains(maker, name)) return std::string(name);
  }
  for (const pci::SysfsEntry& entry : pci::sysfs_entries(host)) {
    const Maker* found = maker_of(host.hex(entry.path + "/vendor"));
    if (found != nullptr && found->is_hypervisor) return found->name;
  }
  return std::nullopt;
}

std::vector<std::string> explain_absence(const Machine& machine) {
  if (machine.size() > 0) return {};
  return within(machine.deadline(), [host = machine.host()] { return reasons_for_absence(*host); })
      .value_or(std::vector<std::string>{"A driver did not answer in time, so a GPU may be there and hung."});
}

}  // namespace keel::machine
