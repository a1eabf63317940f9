#include "doctor/from_machine.hpp"

#include <cerrno>

#include "amd/kfd.hpp"
#include "base/strings.hpp"
#include "catalog/generations.hpp"
#include "doctor/from_pcie.hpp"
#include "doctor/survey.hpp"
#include "identity/prediction.hpp"
#include "machine/discovery.hpp"
#include "machine/inventory.hpp"
#include "machine/processes.hpp"
#include "machine/surroundings.hpp"

namespace keel::doctor {
namespace {

constexpr std::array telling_metrics{Metric::temperature_edge,
                                     Metric::temperature_hotspot,
                                     Metric::temperature_memory,
                                     Metric::throttle_thermal,
                                     Metric::memory_total,
                                     Metric::memory_used,
                                     Metric::memory_shared_total,
                                     Metric::energy,
                                     Metric::power};

// Lines of a start, an end and flags. The kernel clears a BAR that it found no room for, or marks it unset.
// Where all are clear, the file is no real one.
bool lacks_a_bar(std::string_view resources, gpu::Vendor vendor) {
  constexpr std::uint64_t unset = 0x20000000, memory = 0x200;
  std::vector<bool> assigned;
  bool any = false;
  for (std::string_view line : split(resources, '\n')) {
    const std::uint64_t start = parse_hex(take_word(line)).value_or(0);
    take_word(line);
    const std::uint64_t flags = parse_hex(take_word(line)).value_or(0);
    any |= flags != 0;
    if (assigned.size() < 6 && (flags & memory) != 0 && (start == 0 || (flags & unset) != 0)) return true;
    assigned.push_back(start != 0);
  }
  return any && assigned.size() > 1 && (!assigned[0] || (vendor == gpu::Vendor::nvidia && !assigned[1]));
}

GpuState state_in_sysfs(host::Host& host, const gpu::Identity& gpu) {
  constexpr std::uint16_t vga_class = 0x0300;
  GpuState state;
  const std::string& path = gpu.device.path;
  state.driver = gpu.device.driver;
  if (gpu.vendor == gpu::Vendor::amd) {
    const auto id = gpu.device.id ? std::optional(gpu.device.id->device) : std::nullopt;
    const auto generation = catalog::find_generation(id, gpu.target.value_or(""), gpu.name);
    state.predates_kfd = generation && generation->admitted == catalog::Generation::Admitted::no_rocm;
  }
  if (!gpu.partitions.empty()) {
    state.kfd_node = gpu.partitions.front().kfd_node;
    state.render_minor = gpu.partitions.front().render_minor;
  }
  if (state.kfd_node && gpu.target == "gfx1151") {
    const auto text =
        host.read(formatted("{}/topology/nodes/{}/properties", amd::kfd_folder, *state.kfd_node));
    if (text) state.has_cwsr_size = contains(*text, "cwsr_size");
  }
  if (path.empty()) return state;
  state.folder = formatted("/{}/{}", "sys/bus/pci/devices", gpu.device.address.text());
  state.power_status = host.text(path + "/power/runtime_status");
  state.iommu = host.text(path + "/iommu_group/type");
  state.compute_only = pci::class_of(host, path) != vga_class && gpu.name.starts_with("Instinct");
  if (!state.driver) {
    state.bars_unassigned = lacks_a_bar(host.read(path + "/resource").value_or(""), gpu.vendor);
  }
  return state;
}

void add_readings(GpuState& state, const std::vector<Reading>& readings) {
  for (std::size_t i = 0; i < readings.size(); ++i) state.readings[telling_metrics[i]] = readings[i];
  const Reading power = state.reading(Metric::power);
  if (std::ranges::none_of(readings, [](const Reading& one) { return static_cast<bool>(one); })) {
    state.silent = power.why();
  }
  if (std::ranges::any_of(readings, [](const Reading& one) { return one.lacks(Why::timed_out); })) {
    state.silent = Why::timed_out;
  }
}

void add_details(Facts& facts, GpuState& state, const gpu::Details& details) {
  state.ecc = details.ecc;
  state.cuda = details.cuda_version;
  for (const gpu::Pool& pool : details.pools) {
    if (pool.segment == "global") gpu::add_to(state.pool_bytes, pool.bytes);
  }
  if (const auto mes = details.firmware.find("mes"); mes != details.firmware.end()) {
    facts.note(Sign::mes_version, state.folder + "/fw_version/mes_fw_version", mes->second,
               formatted("{:#x}", parse_hex(mes->second).value_or(0)));
  }
}

void add_connections(Facts& facts, const machine::PcieSurvey& pcie) {
  for (const machine::GpuPcie& one : pcie.gpus) {
    GpuState& state = *facts.gpus[one.index].state;
    const gpu::Connections& connections = one.gpu.connections;
    state.left_out_by_kfd = connections.left_out_by_kfd;
    state.switch_links = connections.switch_links;
    for (const Gpu& other : connections.complete&& state.health.hive ? facts.gpus : std::vector<Gpu>()) {
      if (other.state->index == state.index || other.state->health.hive != state.health.hive ||
          !other.address) {
        continue;
      }
      const auto peer = connections.peers.find(*other.address);
      if (peer == connections.peers.end() || peer->second.fabric != gpu::Fabric::xgmi) {
        state.lost_hive_peers.push_back(other.state->index);
      }
    }
  }
}

// Memory is read again afterwards, as a process that has just ended takes a moment to give it back.
void add_users(Facts& facts, const machine::Machine& machine) {
  machine::Selection loaded;
  for (const Gpu& gpu : facts.gpus) {
    const Reading used = gpu.state->reading(Metric::memory_used);
    if (!gpu.apu && used && used.value() >= least_leak) loaded.push_back(gpu.state->index);
  }
  if (loaded.empty()) return;
  const machine::Processes found = find_processes(machine, loaded);
  const bool kfd_lists = machine.host()->list(formatted("{}/proc", amd::kfd_folder)).has_value();
  const auto again = machine.sample(loaded, std::array{Metric::memory_used});
  for (std::size_t i = 0; i < loaded.size(); ++i) {
    Gpu& gpu = facts.gpus[loaded[i]];
    Reading& used = gpu.state->readings[Metric::memory_used];
    if (again[i][0] && again[i][0].value() < used.value()) used = again[i][0];
    // KFD names the host's processes in a container too. NVML leaves them out.
    const bool sees_all =
        found.has_compute_clients &&
        (gpu.is_amd() ? kfd_lists && (gpu.state->compute_only || found.has_graphics_clients)
                      : !found.in_pid_namespace && machine[loaded[i]].partitions.size() == 1 &&
                            !machine[loaded[i]].partitions[0].gpu_instance);
    if (std::ranges::count(found.processes, loaded[i], &machine::Process::gpu) > 0) {
      gpu.state->in_use = true;
    } else if (sees_all) {
      gpu.state->in_use = false;
    } else {
      facts.note(Sign::unchecked, "",
                 formatted("Who holds the memory of {}, as not all processes can be seen.", gpu.called()));
    }
  }
}

void add_visibility(Facts& facts, const machine::Machine& machine) {
  host::Host& host = *machine.host();
  const auto variable = [&](const std::string& name) { return host.variable(name); };
  const auto add_setting = [&](const std::string& name) {
    if (const auto value = variable(name)) {
      facts.note(Sign::setting, "environment", name + '=' + *value, name + '=' + *value);
    }
  };
  for (const char* name :
       {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "HSA_OVERRIDE_GFX_VERSION"}) {
    add_setting(name);
  }
  const identity::Prediction hip = identity::predict_hip(machine, variable);
  const identity::Prediction cuda = identity::predict_cuda(machine, variable, std::nullopt);
  for (Gpu& gpu : facts.gpus) {
    GpuState& state = *gpu.state;
    if (state.kfd_node) add_setting(formatted("HSA_OVERRIDE_GFX_VERSION_{}", *state.kfd_node));
    const identity::Prediction& own = gpu.is_amd() ? hip : cuda;
    const auto place = std::ranges::find(own.reachable, state.index, &identity::Unit::gpu);
    gpu.listed = std::ranges::count(own.devices, state.index, &identity::Unit::gpu) > 0;
    state.reachable = place != own.reachable.end();
    if (state.reachable) state.selector = std::to_string(place - own.reachable.begin());
  }
  // Passing a container only some GPUs is normal.
  for (const identity::Hidden& hidden :
       hip.reachable.empty() ? hip.hidden : std::vector<identity::Hidden>()) {
    if (hidden.by.starts_with("/dev/")) {
      facts.note(Sign::node_absent, hidden.by, "is missing, though KFD has a GPU");
    }
  }
}

void add_nvml_state(Facts& facts, const machine::Machine& machine) {
  const auto is_unread = [](const Gpu& gpu) { return !gpu.is_amd() && gpu.state->silent == Why::no_library; };
  if (!facts.gpus.empty() && std::ranges::none_of(facts.gpus, is_unread)) return;
  const auto version = within(machine::for_nvml_start(machine.deadline()),
                              [host = machine.host()] { return host->read("nvml/driver_version"); });
  if (version && !*version && version->error() == ELIBBAD) {
    facts.note(Sign::nvml_mismatch, "NVML", "the library and the kernel module differ in version");
  }
}

}  // namespace

void add_gpus(Facts& facts, const machine::Machine& machine) {
  facts.has_machine = true;
  const machine::Selection all = machine.all();
  const auto readings = machine.sample(all, telling_metrics);
  const auto answers = machine.ask(all, [](gpu::Backend& backend, const gpu::Identity&) {
    return std::pair(backend.details(), backend.health());
  });
  const auto states = within(machine.deadline(), all.size(), [machine](std::size_t i) {
    return state_in_sysfs(*machine.host(), machine[i]);
  });
  for (const std::size_t i : all) {
    const gpu::Identity& own = machine[i];
    GpuState state = states[i].value_or(GpuState());
    state.driver = own.device.driver;
    state.index = i;
    add_readings(state, readings[i]);
    if (answers[i]) {
      add_details(facts, state, answers[i]->first);
      state.health = answers[i]->second;
    } else {
      state.silent = Why::timed_out;
    }
    const Evidence evidence{state.folder.empty() ? "gpukeel list" : state.folder, 0,
                            join({own.name, own.target.value_or("target unknown")}, ", ")};
    facts.gpus.push_back({own.vendor, own.name, own.target.value_or(""), "", own.address(), own.apu, false,
                          evidence, std::move(state)});
    if (const auto why = facts.gpus.back().state->silent;
        why == Why::asleep || why == Why::permission_denied || why == Why::no_library) {
      facts.note(Sign::unchecked, "",
                 formatted("The health of {}: {}.", facts.gpus.back().called(), about(*why).text));
    }
  }
  const machine::PcieSurvey pcie = survey_pcie(gather_pcie(machine));
  add_connections(facts, pcie);
  add_pcie(facts, pcie, "");
  add_visibility(facts, machine);
  add_users(facts, machine);
  add_nvml_state(facts, machine);
  for (const std::string& reason : explain_absence(machine)) facts.note(Sign::no_gpu, "gpukeel list", reason);
}

void add_machine(Facts& facts, const machine::Machine& machine) {
  add_gpus(facts, machine);
  std::ranges::move(survey_of(machine.host(), machine.deadline()), std::back_inserter(facts.sightings));
}

// The value is "ID GPU no|partly [OVERRIDE]".
void add_check(Facts& facts, const fit::Check& check) {
  const auto suits = [](const fit::Verdict& one) { return !one.other_vendor && !one.device.out_of_reach; };
  const bool any_suits = std::ranges::any_of(check.verdicts, suits);
  for (const fit::Verdict& verdict : check.verdicts) {
    if (verdict.device.out_of_reach || (any_suits && !suits(verdict)) || !verdict.device.index) continue;
    for (const fit::Reason& reason : verdict.reasons) {
      if (!reason.fault || reason.id == "none" ||
          (verdict.runs != fit::Runs::no && verdict.runs != fit::Runs::partly)) {
        continue;
      }
      facts.note(Sign::checked, formatted("gpukeel check --gpu {}", *verdict.device.index), reason.problem,
                 formatted("{} {} {} {}", reason.id, *verdict.device.index,
                           verdict.runs == fit::Runs::no ? "no" : "partly",
                           reason.override ? reason.override->value : ""));
    }
  }
}

}  // namespace keel::doctor
