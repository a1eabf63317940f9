#include "identity/prediction.hpp"

#include <algorithm>

#include "identity/visibility.hpp"
#include "machine/surroundings.hpp"

namespace keel::identity {
namespace {

using Filter = Filtered (*)(std::string_view, Uuids);

std::vector<Unit> filtered_by(const machine::Machine& machine, const std::vector<Unit>& units,
                              const std::string& name, const std::optional<std::string>& value, Filter filter,
                              Prediction& prediction) {
  if (!value) return units;
  std::vector<std::optional<std::string>> uuids;
  uuids.reserve(units.size());
  for (const Unit& unit : units) uuids.push_back(uuid_of(machine, unit));
  const Filtered filtered = filter(*value, uuids);
  prediction.settings.emplace_back(name, *value);
  for (const std::string& oddity : filtered.oddities) {
    prediction.notes.push_back(formatted("In {}, {}.", name, oddity));
  }
  std::vector<Unit> left;
  left.reserve(filtered.order.size());
  for (const std::size_t place : filtered.order) left.push_back(units[place]);
  for (std::size_t i = 0; i < units.size(); ++i) {
    if (std::ranges::count(filtered.order, i) > 0) continue;
    prediction.hidden.push_back({units[i], name,
                                 value->empty() ? formatted("{} is set, and empty", name)
                                                : formatted("{} leaves out its number {}", name, i)});
  }
  return left;
}

std::string why_not_driven(const gpu::Identity& gpu) {
  return gpu.device.driver ? "it is bound to " + *gpu.device.driver : "it has no driver";
}

std::optional<Hidden> unreachable(host::Host& host, const gpu::Identity& gpu, const Unit& unit) {
  if (!unit.partition) {
    return gpu.device.driver == "amdgpu" ? Hidden{unit, "kfd", "KFD shows no node for it"}
                                         : Hidden{unit, "driver", why_not_driven(gpu)};
  }
  // On WSL there is no KFD node, and no file of it to miss.
  if (!gpu.partitions[*unit.partition].kfd_node || !machine::shows_device_files(host)) return std::nullopt;
  std::vector<std::string> nodes{"dev/kfd"};
  if (const auto minor = gpu.partitions[*unit.partition].render_minor) {
    nodes.push_back(formatted("dev/dri/renderD{}", *minor));
  }
  for (const std::string& node : nodes) {
    if (!host.exists(node)) return Hidden{unit, '/' + node, formatted("/{} is missing", node)};
  }
  return std::nullopt;
}

}  // namespace

std::vector<Unit> units_of(const machine::Machine& machine, gpu::Vendor vendor) {
  std::vector<Unit> units;
  for (const std::size_t i : machine.all()) {
    if (machine[i].vendor != vendor) continue;
    if (machine[i].partitions.empty()) units.push_back({i, std::nullopt});
    for (std::size_t place = 0; place < machine[i].partitions.size(); ++place) units.push_back({i, place});
  }
  return units;
}

std::optional<std::string> uuid_of(const machine::Machine& machine, const Unit& unit) {
  return unit.partition ? machine[unit.gpu].partitions[*unit.partition].uuid : machine[unit.gpu].uuid;
}

std::optional<PciAddress> address_of(const gpu::Identity& gpu) { return gpu.address(); }

Prediction predict_cuda(const machine::Machine& machine, const Variables& variable,
                        const std::optional<std::vector<Unit>>& own_order) {
  Prediction prediction;
  for (const Unit& unit : units_of(machine, gpu::Vendor::nvidia)) {
    const gpu::Identity& gpu = machine[unit.gpu];
    // NVML is not asked about one that sleeps, but CUDA would wake it.
    const bool asleep = gpu.device.driver == "nvidia" && !gpu.device.path.empty() &&
                        pci::is_asleep(*machine.host(), gpu.device.path);
    if (unit.partition || asleep) {
      prediction.reachable.push_back(unit);
    } else {
      prediction.hidden.push_back(
          {unit, "driver",
           gpu.device.driver == "nvidia" ? "NVML shows no device for it" : why_not_driven(gpu)});
    }
  }
  const std::string name = "CUDA_VISIBLE_DEVICES";
  const auto mask = variable(name);
  const auto order = variable("CUDA_DEVICE_ORDER");
  if (order) prediction.settings.emplace_back("CUDA_DEVICE_ORDER", *order);
  if (order && order != "PCI_BUS_ID" && order != "FASTEST_FIRST") {
    for (const Unit& unit : prediction.reachable) {
      prediction.hidden.push_back(
          {unit, "CUDA_DEVICE_ORDER",
           "CUDA does not start unless CUDA_DEVICE_ORDER is PCI_BUS_ID or FASTEST_FIRST"});
    }
    return prediction;
  }
  const std::vector<Unit>& units = prediction.reachable;
  const auto is_like_the_first = [&](const Unit& unit) {
    return machine[unit.gpu].name == machine[units.front().gpu].name;
  };
  const auto is_instance = [&](const Unit& unit) {
    return unit.partition && machine[unit.gpu].partitions[*unit.partition].gpu_instance;
  };
  const bool by_uuid = mask && (mask->starts_with("GPU-") || mask->starts_with("MIG-"));
  const bool has_instances = std::ranges::any_of(units, is_instance);
  const bool all_placed =
      std::ranges::all_of(units, [&](const Unit& unit) { return machine[unit.gpu].has_address; });
  // Like GPUs come in PCI order.
  prediction.order_is_known = own_order || by_uuid || units.size() < 2 ||
                              (!has_instances && all_placed &&
                               (order == "PCI_BUS_ID" || std::ranges::all_of(units, is_like_the_first)));
  if (own_order && !by_uuid) prediction.reachable = *own_order;
  prediction.devices = filtered_by(machine, prediction.reachable, name, mask, filter_as_cuda, prediction);
  if (has_instances && !own_order && prediction.devices.size() > 1) {
    prediction.devices.resize(1);  // No more is promised.
  }
  if (prediction.order_is_known || prediction.devices.empty()) return prediction;
  std::erase_if(prediction.hidden, [&](const Hidden& hidden) { return hidden.by == name; });
  prediction.notes.emplace_back(
      has_instances ? "With MIG, only a UUID in CUDA_VISIBLE_DEVICES says which instance a program gets."
                    : "CUDA puts the GPU first that it takes to be fastest. With "
                      "CUDA_DEVICE_ORDER=PCI_BUS_ID, its order can be known.");
  return prediction;
}

Prediction predict_hip(const machine::Machine& machine, const Variables& variable) {
  Prediction prediction;
  for (const Unit& unit : units_of(machine, gpu::Vendor::amd)) {
    auto hidden = unreachable(*machine.host(), machine[unit.gpu], unit);
    hidden ? prediction.hidden.push_back(std::move(*hidden)) : prediction.reachable.push_back(unit);
  }
  const auto place_of = [&](const Unit& unit) {
    const gpu::Partition& partition = machine[unit.gpu].partitions[*unit.partition];
    return partition.kfd_node ? partition.kfd_node : partition.runtime_ordinal;
  };
  std::ranges::stable_sort(prediction.reachable, {}, place_of);
  // AMD SMI, which may be all there is on WSL2, does not know HIP's order.
  prediction.order_is_known =
      prediction.reachable.size() < 2 ||
      std::ranges::all_of(prediction.reachable, [&](const Unit& unit) { return place_of(unit).has_value(); });
  const std::string first = "ROCR_VISIBLE_DEVICES";
  prediction.agents =
      filtered_by(machine, prediction.reachable, first, variable(first), filter_as_rocr, prediction);
  const std::string second = variable("HIP_VISIBLE_DEVICES") ? "HIP_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES";
  prediction.devices =
      filtered_by(machine, prediction.agents, second, variable(second), filter_as_hip, prediction);
  return prediction;
}

}  // namespace keel::identity
