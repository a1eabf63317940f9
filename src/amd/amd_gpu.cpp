#include "amd/amd_gpu.hpp"

#include <utility>

#include "amd/details.hpp"
#include "amd/health.hpp"
#include "amd/kfd_usage.hpp"
#include "amd/sensors.hpp"
#include "base/strings.hpp"
#include "catalog/products.hpp"
#include "catalog/targets.hpp"
#include "pci/id_database.hpp"

namespace keel::amd {
namespace {

class AmdBackend final : public gpu::Backend {
 public:
  AmdBackend(host::Host& host, gpu::Identity identity, std::shared_ptr<const Kfd> kfd, const Chip& chip)
      : host_(host),
        identity_(std::move(identity)),
        kfd_(std::move(kfd)),
        presence_(host, identity_.device),
        sensors_(host, identity_.device, chip) {}

  // One frame for the whole read: after a system call, every return is mispredicted.
  [[gnu::flatten]] void read(std::span<const Metric> metrics, std::span<Reading> readings) override {
    gpu::Visit visit(presence_);
    sensors_.read(visit, metrics, readings);
  }
  gpu::Clocks clocks() override {
    gpu::Visit visit(presence_);
    return sensors_.clocks(visit);
  }
  gpu::Details details() override {
    gpu::Visit visit(presence_);
    return read_details(host_, visit, *kfd_, identity_);
  }
  gpu::Health health() override {
    gpu::Visit visit(presence_);
    gpu::Health health = read_health(host_, visit, *kfd_, identity_);
    sensors_.count_links(visit, health);
    return health;
  }
  gpu::Connections connections(const std::vector<PciAddress>& /*other_gpus*/) override {
    return kfd_connections(host_, *kfd_, identity_.device.address);
  }
  tl::expected<std::vector<gpu::Client>, Why> clients() override { return kfd_clients(host_, identity_); }

 private:
  host::Host& host_;
  gpu::Identity identity_;
  std::shared_ptr<const Kfd> kfd_;
  gpu::Presence presence_;
  Sensors sensors_;
};

// As rocminfo spells it.
std::optional<std::string> uuid_from(gpu::Count unique_id) {
  if (unique_id.value_or(0) == 0 || *unique_id == UINT64_MAX) return std::nullopt;
  return formatted("GPU-{:016x}", *unique_id);
}

gpu::Partition partition_of(const KfdNode& node) {
  gpu::Partition partition;
  partition.index = node.partition;
  partition.uuid = uuid_from(node.properties["unique_id"]);
  // The array sizes would overcount: they include disabled units.
  if (const auto per_unit = node.properties.nonzero("simd_per_cu")) {
    partition.compute_units = node.properties["simd_count"].value_or(0) / *per_unit;
  }
  partition.dies = node.properties.nonzero("num_xcc");
  partition.kfd_node = node.number;
  partition.kfd_gpu_id = node.gpu_id;
  partition.render_minor = node.properties.nonzero("drm_render_minor");
  return partition;
}

std::optional<std::uint16_t> device_id_of(const pci::SysfsDevice& device) {
  return device.id ? std::optional(device.id->device) : std::nullopt;
}

// Our table's name where it is exact. Else the board's own, libdrm's, our table's family, or pci.ids's.
void find_better_name(gpu::Identity& identity, host::Host& host, bool awake) {
  const pci::SysfsDevice& device = identity.device;
  if (!device.id) return;
  const auto product = catalog::find_product(device.id->device, device.revision);
  if (product && product->exact) return;
  auto name = awake ? host.text(device.path + "/product_name") : std::nullopt;
  if (!name && device.revision) {
    const std::string database = host.read(pci::amdgpu_ids_path).value_or("");
    name = pci::name_in_amdgpu_ids(database, device.id->device, *device.revision);
    if (name && (name->empty() || name->ends_with("Graphics")) && product) name.reset();
  }
  if (!name && !product) name = pci::name_from_pci_ids(host, *device.id);
  if (!name) return;
  const bool branded = name->starts_with("AMD Radeon") || name->starts_with("AMD Instinct");
  identity.name = branded ? name->substr(4) : *name;
}

}  // namespace

gpu::Identity identity_from_tables(const pci::SysfsDevice& device, const Kfd& kfd) {
  gpu::Identity identity;
  identity.vendor = gpu::Vendor::amd;
  identity.device = device;
  if (const auto own = kfd.nodes_of_gpu.find(device.address); own != kfd.nodes_of_gpu.end()) {
    for (const std::uint64_t number : own->second) {
      identity.partitions.push_back(partition_of(kfd.nodes.at(number)));
    }
    const Properties& first = kfd.nodes.at(own->second.front()).properties;
    identity.uuid = identity.partitions.front().uuid;
    identity.target = catalog::target_named_by(first["gfx_target_version"].value_or(0));
    if (const auto id = first.nonzero("device_id"); id && !device.id) {
      identity.device.id = PciId{amd_vendor_id, static_cast<std::uint16_t>(*id)};
    }
  }
  const auto id = device_id_of(identity.device);
  // As in ROCm's runtime, the id decides up to RDNA2, for which KFD's number has not always been the chip's
  // own.
  if (const auto listed = id ? catalog::target_of_device(*id) : std::nullopt) {
    const bool old = listed->family.starts_with("GCN") || listed->name.starts_with("gfx10");
    if (!identity.target || old) identity.target = listed->name;
  }
  const auto product = id ? catalog::find_product(*id, device.revision) : std::nullopt;
  identity.name = product ? std::string(product->name)
                  : id    ? formatted("AMD device {:04x}", *id)
                          : "AMD device";
  identity.apu = chip_of(id, identity.target.value_or("")).apu;
  return identity;
}

gpu::Gpu open_gpu(host::Host& host, const pci::SysfsDevice& device, std::shared_ptr<const Kfd> kfd) {
  gpu::Identity identity = identity_from_tables(device, *kfd);
  const bool readable = device.driver == "amdgpu" || device.driver == "radeon";
  const bool awake = readable && !pci::is_asleep(host, device.path);
  find_better_name(identity, host, awake);
  if (!readable) return {identity, gpu::silent_backend(gpu::reason_for_driver(device.driver))};

  if (!identity.uuid && awake) identity.uuid = uuid_from(host.hex(device.path + "/unique_id"));
  if (const std::string target = identity.target.value_or("");
      !kfd->unreadable.empty() && (target.starts_with("gfx94") || target.starts_with("gfx95"))) {
    identity.some_partitions_hidden =
        !awake || host.text(device.path + "/current_compute_partition") != "SPX";
  }
  Chip chip = chip_of(device_id_of(identity.device), identity.target.value_or(""));
  if (chip.apu && awake) chip.smu_firmware = host.hex(device.path + "/fw_version/smc_fw_version");
  return {identity, std::make_unique<AmdBackend>(host, identity, std::move(kfd), chip)};
}

}  // namespace keel::amd
