// From the devices, fragments and log lines of a paste to facts about GPUs.
#include <algorithm>
#include <utility>

#include "catalog/products.hpp"
#include "machine/pcie.hpp"
#include "pci/lspci.hpp"
#include "pci/scan.hpp"

namespace keel::machine {
namespace {

constexpr std::size_t most_pasted_lines = 1'000'000;
constexpr std::size_t most_pasted_gpus = 256;
constexpr std::size_t most_nameless_ports = 8;
constexpr std::size_t most_notes_of_a_kind = 8;

// A tree gives no classes, so there the name has to tell a GPU from its maker's other devices.
bool is_gpu_by_name(const pci::Device& device) {
  const std::string name = lower_case(device.name);
  if (device.address.function != 0 ||
      pci::contains_any(name, {"audio", "bridge", "switch", "usb", "controller"})) {
    return false;
  }
  if (device.id && device.vendor == amd_vendor_id && catalog::find_product(device.id->device, std::nullopt)) {
    return true;
  }
  // Both makers have built chipsets, whose parts are on the root bus.
  return !device.on_root_bus ||
         pci::contains_any(name, {"radeon", "instinct", "firepro", "geforce", "quadro", "tesla", "rtx"});
}

bool is_pasted_gpu(const pci::Topology& topology, const pci::Device& device) {
  if (device.vendor != amd_vendor_id && device.vendor != nvidia_vendor_id) return false;
  if (device.role == pci::Role::unknown) return is_gpu_by_name(device);
  // Further functions are a second output or virtual functions, unless the driver speaks of them.
  PciAddress first = device.address;
  first.function = 0;
  const pci::Device* main = topology.find(first);
  const bool part =
      main != nullptr && main != &device && main->role == pci::Role::gpu && main->vendor == device.vendor;
  return device.role == pci::Role::gpu && (!part || device.driver == "amdgpu");
}

// "Navi 31 [Radeon RX 7900 XT/7900 XTX]" is known by the part in brackets.
std::string name_in_brackets(std::string_view name) {
  const std::size_t open = name.find('[');
  const bool bracketed = open != std::string_view::npos && name.ends_with(']');
  return std::string(bracketed ? name.substr(open + 1, name.size() - open - 2) : name);
}

PcieGpu pasted_gpu(const pci::Device& device) {
  PcieGpu gpu;
  const bool amd = device.vendor == amd_vendor_id;
  gpu.vendor = amd ? gpu::Vendor::amd : gpu::Vendor::nvidia;
  gpu.id = device.id;
  gpu.driver = device.driver;
  gpu.name = name_in_brackets(device.name);
  const auto model = device.id ? std::optional(device.id->device) : std::nullopt;
  if (const auto product = amd && model ? catalog::find_product(*model, device.revision) : std::nullopt) {
    if (product->exact || gpu.name.empty()) gpu.name = product->name;
  }
  if (gpu.name.empty()) {
    gpu.name = std::string(amd ? "AMD" : "NVIDIA") + (model ? formatted(" device {:04x}", *model) : " GPU");
  }
  if (amd) gpu.generation = catalog::find_generation(model, "", device.name);
  gpu.virtual_function =
      device.virtual_function || gpu.name.ends_with(" VF") || contains(device.name, "MxGPU");
  return gpu;
}

void find_pasted_gpus(PcieFacts& facts) {
  for (const auto& [address, device] : facts.topology.devices()) {
    if (!is_pasted_gpu(facts.topology, device) || facts.gpus.size() > most_pasted_gpus) continue;
    PcieGpu& gpu = facts.gpus.emplace_back(pasted_gpu(device));
    gpu.address = address;
    gpu.has_other_functions =
        facts.topology.find({address.domain, address.bus, address.device, 1}) != nullptr;
  }
}

void add_logged_devices(PcieFacts& facts, const pci::KernelLog& log) {
  for (const pci::Device& device : log.devices) facts.topology.add(device);
  for (const pci::LoggedGpu& logged : log.gpus) {
    if (!logged.address) continue;
    pci::Device device;
    device.address = *logged.address;
    device.role = pci::Role::gpu;
    device.vendor = amd_vendor_id;
    if (logged.id) device.set_id(*logged.id);
    facts.topology.add(device);
  }
}

// The GPUs that a log line could mean.
std::vector<PcieGpu*> meant_by(PcieFacts& facts, const pci::LoggedGpu& logged) {
  const auto generation = logged.id ? catalog::find_generation(logged.id->device, "", "") : std::nullopt;
  std::vector<PcieGpu*> exact, possible;
  for (PcieGpu& gpu : facts.gpus) {
    if (gpu.vendor != gpu::Vendor::amd) continue;
    if (logged.address ? gpu.address == logged.address : logged.id && gpu.id == logged.id) {
      exact.push_back(&gpu);
    }
    const bool other_chip = generation && gpu.generation && generation->name != gpu.generation->name;
    if (!logged.address && !(logged.id && gpu.id) && !other_chip) possible.push_back(&gpu);
  }
  return exact.empty() ? possible : exact;
}

void apply_logged(PcieGpu& gpu, const pci::LoggedGpu& logged) {
  for (const auto flag :
       {&pci::LoggedGpu::complained, &pci::LoggedGpu::skipped_by_kfd, &pci::LoggedGpu::added_by_kfd,
        &pci::LoggedGpu::started_quietly, &pci::LoggedGpu::no_room_for_bar}) {
    gpu.log.*flag = gpu.log.*flag || logged.*flag;
  }
  if (logged.vram_bytes) gpu.vram_bytes = logged.vram_bytes;
  if (logged.bar_bytes) gpu.log.bar_bytes = logged.bar_bytes;
  if (!gpu.generation && logged.id) gpu.generation = catalog::find_generation(logged.id->device, "", "");
}

PcieGpu& add_gpu_without_address(PcieFacts& facts, std::optional<PciId> id) {
  pci::Device device;
  device.vendor = amd_vendor_id;
  device.id = id;
  return facts.gpus.emplace_back(pasted_gpu(device));
}

void apply_log(PcieFacts& facts, pci::KernelLog log) {
  // The lines that say most about which GPU they mean go first, as the others may lean on them.
  std::ranges::stable_sort(log.gpus, {}, [](const pci::LoggedGpu& gpu) {
    return gpu.address ? 0 : gpu.id ? 1 : 2;
  });
  for (const pci::LoggedGpu& logged : log.gpus) {
    const bool bad = logged.complained || logged.skipped_by_kfd;
    std::vector<PcieGpu*> meant = meant_by(facts, logged);
    if (meant.empty() && !logged.address && (bad || logged.id) && facts.gpus.size() <= most_pasted_gpus) {
      meant.push_back(&add_gpu_without_address(facts, logged.id));
    }
    if (meant.size() == 1) apply_logged(*meant.front(), logged);
    if (meant.size() > 1 && bad) facts.unplaced_complaint = true;
  }
  if (!log.hostcall_refused) return;
  std::vector<PcieGpu*> meant = meant_by(facts, {});
  if (meant.empty()) meant.push_back(&add_gpu_without_address(facts, std::nullopt));
  if (meant.size() > 1) {
    std::erase_if(meant, [](PcieGpu* gpu) { return gpu->is(catalog::Generation::Atomics::built_in); });
  }
  (meant.size() == 1 ? meant.front()->hostcall_refused : facts.unplaced_complaint) = true;
}

// Whether the text shows GPUs, and that none of them is below this bridge.
bool leads_elsewhere(const pci::Topology& topology, const pci::Device& bridge) {
  bool any_gpu = false;
  for (const auto& [address, device] : topology.devices()) {
    if (!is_pasted_gpu(topology, device)) continue;
    any_gpu = true;
    if (address.bus >= bridge.secondary.value_or(0) && address.bus <= bridge.subordinate.value_or(255)) {
      return false;
    }
  }
  return any_gpu;
}

// Prose may well name the GPU and go on to show its port, so there the lines must suit the device.
bool fits_owner(const pci::Topology& topology, const pci::Fragment& fragment) {
  if (!fragment.owner || fragment.by_command) return fragment.owner.has_value();
  const pci::Device* owner = topology.find(*fragment.owner);
  const pci::Registers& bits = fragment.device.registers;
  const bool of_port = bits.routes && bits.type != pci::PortType::endpoint;
  if (owner == nullptr) return of_port;
  if (owner->role == pci::Role::bridge) {
    if (leads_elsewhere(topology, *owner)) return false;
    return of_port && (bits.type != pci::PortType::root || topology.above(owner->address).bridge == nullptr);
  }
  // A tree shows which devices are bridges, so any other device in one is no port.
  const bool in_tree = owner->on_root_bus || topology.above(owner->address).bridge != nullptr;
  return !of_port || (owner->role == pci::Role::unknown && !in_tree && !is_pasted_gpu(topology, *owner));
}

// The ports above GPUs that still lack their registers, and that these could be.
std::set<PciAddress> possible_owners(const PcieFacts& facts, const pci::Device& lines) {
  const pci::Registers& bits = lines.registers;
  // Lines that block are given to explain a complaint, if there is one.
  const auto failed = [](const PcieGpu& gpu) {
    return gpu.address && (gpu.log.complained || gpu.log.skipped_by_kfd);
  };
  const bool explains = judge_port(lines, bits.type).fault && std::ranges::any_of(facts.gpus, failed);
  std::set<PciAddress> owners;
  for (const PcieGpu& gpu : facts.gpus) {
    if (gpu.is(catalog::Generation::Atomics::built_in) || (explains && !failed(gpu))) continue;
    for (const PathPort& port : trace_path(facts, gpu).ports) {
      const pci::Device& device = port.hop.device;
      const bool is_root = port.hop.type == pci::PortType::root;
      const bool is_switch = bits.routes && !bits.completes_32;
      const bool fits = lines.secondary && device.secondary ? lines.secondary == device.secondary
                        : bits.type && port.hop.type        ? bits.type == port.hop.type
                                                            : !(is_root && is_switch) && !port.on_card;
      if (fits && !device.registers.has_atomics_bits()) owners.insert(device.address);
    }
  }
  return owners;
}

void add_note_once(PcieFacts& facts, std::string note) {
  if (std::ranges::count(facts.notes, note) == 0) facts.notes.push_back(std::move(note));
}

// Only where one kind of registers meets one port that lacks them is there nothing to choose. Even then the
// lines may be an example or another port's, so they must explain a complaint, or at least block and stand
// alone.
void place_nameless_ports(PcieFacts& facts, const std::vector<pci::Device>& ports, bool under_a_heading) {
  for (const pci::Device& port : ports) {
    const auto same = [&](const pci::Device& other) {
      return !other.registers.atomics_contradict(port.registers);
    };
    const auto same_kind = [&](const pci::Device& other) {
      return !other.registers.type || !port.registers.type || other.registers.type == port.registers.type;
    };
    const auto rival = [&](const pci::Device& other) { return same_kind(other) && !same(other); };
    const bool complaint =
        facts.unplaced_complaint || std::ranges::any_of(facts.gpus, [](const PcieGpu& gpu) {
          return gpu.log.complained || gpu.log.skipped_by_kfd || gpu.hostcall_refused;
        });
    const bool credible = complaint || (!under_a_heading && judge_port(port, port.registers.type).fault);
    const bool choosable =
        credible && ports.size() <= most_nameless_ports && std::ranges::none_of(ports, rival);
    const auto owners = choosable ? possible_owners(facts, port) : std::set<PciAddress>();
    if (owners.size() == 1) {
      pci::Device placed = port;
      placed.address = *owners.begin();
      facts.topology.add(placed);
      facts.notes.push_back(
          formatted("Some AtomicOps lines come without an address. They are taken for those of {}, the only "
                    "port in question that they fit.",
                    placed.address.text()));
      if (std::ranges::all_of(ports, same)) return;
    } else if (std::ranges::none_of(facts.unplaced_ports, same)) {
      facts.unplaced_ports.push_back(port);
      add_note_once(facts, "The text does not show which port some AtomicOps lines belong to.");
    }
  }
}

void place_fragments(PcieFacts& facts, pci::LspciText& text, std::vector<pci::Device>& nameless_ports) {
  std::size_t by_prose = 0;
  for (pci::Fragment& fragment : text.fragments) {
    const bool has_bits = fragment.device.registers.has_atomics_bits();
    if (fits_owner(facts.topology, fragment)) {
      fragment.device.address = *fragment.owner;
      if (!facts.topology.add(fragment.device)) text.contradicted.insert(*fragment.owner);
      if (!fragment.by_command && has_bits && by_prose++ < most_notes_of_a_kind) {
        add_note_once(facts, formatted("Some AtomicOps lines come without a heading. They are taken for "
                                       "those of {}, which the text names just before them.",
                                       fragment.owner->text()));
      }
    } else if (fragment.device.registers.routes &&
               fragment.device.registers.type != pci::PortType::endpoint) {
      nameless_ports.push_back(std::move(fragment.device));
    } else if (has_bits || fragment.device.registers.requester) {
      add_note_once(facts,
                    "Some AtomicOps lines lack \"Routing\", so they are a device's own. What a GPU says of "
                    "itself does not decide; the ports above it do.");
    }
  }
}

void note_doubts(PcieFacts& facts, const pci::LspciText& text, const pci::KernelLog& log) {
  std::vector<std::string> twice;
  for (const PciAddress address : text.contradicted) {
    if (twice.size() < most_notes_of_a_kind) twice.push_back(address.text());
  }
  if (!twice.empty()) {
    facts.notes.push_back(
        formatted("The text shows {} twice and differently, as if from two machines or before and after a "
                  "change. The first counts here; give one state at a time.",
                  join(twice, ", ")));
  }
  const auto note_if = [&](bool applies, const char* note) {
    if (applies) facts.notes.emplace_back(note);
  };
  note_if(log.several_boots, "The log holds several boots. Only the last counts.");
  note_if(text.assumed_root_bus, "The tree lacks its first line, so its top is taken to be bus 0000:00.");
  note_if(text.unplaced_headings,
          "lspci -P leaves out bus numbers, so some devices cannot be placed. Use -PP.");
  note_if(text.setpci_by_offset,
          "setpci was given a bare offset, which does not tell the register. DevCap2 is CAP_EXP+24.l.");
  note_if(text.setpci_writes,
          "The text shows setpci writing a register. Forced bits do not make atomics work.");
}

std::optional<std::string> hypervisor_in(const pci::Topology& topology) {
  for (const auto& [address, device] : topology.devices()) {
    if (device.vendor == 0x15ad) return "VMware";
    if (device.vendor == 0x1414 || contains(device.name, "Hyper-V")) return "Hyper-V";
    if (device.vendor == 0x1b36 || device.vendor == 0x1af4 || device.name.starts_with("Red Hat") ||
        device.vendor == 0x1234 || pci::contains_any(device.name, {"1234:1111", "QEMU"})) {
      return "QEMU";
    }
  }
  return std::nullopt;
}

}  // namespace

Result<PcieFacts> pcie_from_pastes(std::span<const std::string> pastes) {
  std::string cleaned;
  // A command between two files keeps the second's first lines from being taken for the first's last device.
  for (const std::string& paste : pastes) cleaned.append(text::clean_paste(paste)).append("\n$ lspci\n");
  if (std::cmp_greater(std::ranges::count(cleaned, '\n'), most_pasted_lines)) {
    return fail("the text has more than the limit of {} lines", most_pasted_lines);
  }
  const std::vector<text::PastedLine> lines = text::lines_of(cleaned);
  pci::LspciText text = pci::read_lspci(lines);
  const pci::KernelLog log = pci::read_kernel_log(lines);
  if (std::max(text.topology.devices().size(), log.devices.size()) > pci::most_devices) {
    return fail("the text shows more than the limit of {} devices", pci::most_devices);
  }

  PcieFacts facts;
  facts.from_text = true;
  facts.topology = std::move(text.topology);
  add_logged_devices(facts, log);
  std::vector<pci::Device> nameless_ports;
  place_fragments(facts, text, nameless_ports);
  find_pasted_gpus(facts);
  apply_log(facts, log);
  if (facts.gpus.size() > most_pasted_gpus) {
    return fail("the text shows more than the limit of {} GPUs", most_pasted_gpus);
  }
  place_nameless_ports(facts, nameless_ports, std::ranges::any_of(lines, [](const text::PastedLine& line) {
                         return line.text.starts_with("PCI bridge");  // A heading that lost its address.
                       }));
  facts.hypervisor = hypervisor_in(facts.topology);
  if (!facts.hypervisor) facts.hypervisor = log.hypervisor;
  note_doubts(facts, text, log);
  if (facts.topology.devices().empty() && facts.gpus.empty() && facts.notes.empty()) {
    return fail(
        "the text holds no lspci output, and no kernel log line about PCI or amdgpu; try the output of `{}`",
        full_lspci_command);
  }
  return facts;
}

}  // namespace keel::machine
