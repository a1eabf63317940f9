#include "nvidia/nvidia_gpu.hpp"

#include <utility>

#include "base/strings.hpp"
#include "gpu/hwmon.hpp"
#include "nvidia/nvml_details.hpp"
#include "nvidia/nvml_sensors.hpp"
#include "pci/id_database.hpp"

namespace keel::nvidia {
namespace {

class NvmlBackend final : public gpu::Backend {
 public:
  NvmlBackend(host::Host& host, gpu::Identity identity, std::string folder)
      : host_(host),
        identity_(std::move(identity)),
        folder_(std::move(folder)),
        presence_(host, identity_.device),
        sensors_(host, folder_) {}

  void read(std::span<const Metric> metrics, std::span<Reading> readings) override {
    gpu::Visit visit(presence_);
    visit.read_all(metrics, readings, [&](Metric metric) { return sensors_.read(visit, metric); });
  }

  gpu::Details details() override {
    gpu::Visit visit(presence_);
    gpu::Details details = read_details({visit, folder_}, identity_);
    if (const auto version = visit.text("nvml/driver_version")) details.driver_version = *version;
    if (const auto cuda = parse_unsigned(visit.text("nvml/cuda_version").value_or(""))) {
      details.cuda_version = {static_cast<unsigned>(*cuda / 1000), static_cast<unsigned>(*cuda % 1000 / 10)};
      details.notes.push_back(formatted("The driver supports CUDA up to {}.", details.cuda_version->text()));
    }
    return details;
  }

  gpu::Health health() override {
    gpu::Visit visit(presence_);
    return read_health({visit, folder_});
  }

  gpu::Connections connections(const std::vector<PciAddress>& other_gpus) override {
    gpu::Visit visit(presence_);
    // Asking about a pair opens the other GPU too.
    std::vector<PciAddress> awake = other_gpus;
    std::erase_if(awake, [&](PciAddress other) {
      return pci::is_asleep(host_, "sys/bus/pci/devices/" + other.text());
    });
    return read_connections({visit, folder_}, awake);
  }

  tl::expected<std::vector<gpu::Client>, Why> clients() override {
    gpu::Visit visit(presence_);
    return read_clients({visit, folder_}, identity_);
  }

 private:
  host::Host& host_;
  gpu::Identity identity_;
  std::string folder_;
  gpu::Presence presence_;
  NvmlSensors sensors_;
};

class NouveauBackend final : public gpu::Backend {
 public:
  NouveauBackend(host::Host& host, const pci::SysfsDevice& device)
      : presence_(host, device), hwmon_(host, device.path) {}

  void read(std::span<const Metric> metrics, std::span<Reading> readings) override {
    gpu::Visit visit(presence_);
    visit.read_all(metrics, readings, [&](Metric metric) -> Reading {
      // nouveau's pwm1 runs to 100, not to 255.
      return metric == Metric::fan_duty ? Reading() : hwmon_.read(visit, metric);
    });
  }

 private:
  gpu::Presence presence_;
  gpu::Hwmon hwmon_;
};

}  // namespace

OrErrno<std::vector<pci::SysfsDevice>> devices_from_nvml(host::Host& host) {
  const auto lines = host.read("nvml/devices");
  if (!lines) return errno_of(lines.error());
  std::vector<pci::SysfsDevice> devices;
  for (const std::string_view line : split(*lines, '\n')) {
    if (const auto address = PciAddress::parse(trim(line))) {
      devices.push_back({*address, "", {}, {}, "nvidia"});
    }
  }
  if (devices.empty() && contains(*lines, "?")) return errno_of(EACCES);
  return devices;
}

gpu::Identity identity_from_ids(const pci::SysfsDevice& device) {
  gpu::Identity identity;
  identity.vendor = gpu::Vendor::nvidia;
  identity.device = device;
  identity.name = device.id ? formatted("NVIDIA device {:04x}", device.id->device) : "NVIDIA device";
  return identity;
}

gpu::Gpu open_gpu(host::Host& host, const pci::SysfsDevice& device) {
  gpu::Identity identity = identity_from_ids(device);
  const std::string folder = NvmlDevice::folder_of(device.address);
  if (device.driver == "nvidia") {
    gpu::Presence presence(host, device);
    gpu::Visit visit(presence);
    identify({visit, folder}, identity);
  }
  if (!identity.uuid && device.id) {
    if (const auto name = pci::name_from_pci_ids(host, *device.id)) identity.name = "NVIDIA " + *name;
  }
  if (device.driver == "nvidia") return {identity, std::make_unique<NvmlBackend>(host, identity, folder)};
  if (device.driver == "nouveau") return {identity, std::make_unique<NouveauBackend>(host, device)};
  return {identity, gpu::silent_backend(gpu::reason_for_driver(device.driver))};
}

std::vector<std::string> addressless_in_nvml(host::Host& host) {
  const std::string lines = host.read("nvml/devices").value_or("");
  std::vector<std::string> folders;
  for (const std::string_view line : split(lines, '\n')) {
    const auto index = line.starts_with("? gpu") ? parse_unsigned(line.substr(5)) : std::nullopt;
    if (index) folders.push_back(formatted("nvml/gpu{}", *index));
  }
  return folders;
}

gpu::Identity addressless_identity() {
  gpu::Identity identity = identity_from_ids({{}, "", {}, {}, "nvidia"});
  identity.has_address = false;
  return identity;
}

gpu::Gpu open_addressless(host::Host& host, const std::string& folder) {
  gpu::Identity identity = addressless_identity();
  gpu::Presence presence(host, identity.device);
  gpu::Visit visit(presence);
  identify({visit, folder}, identity);
  return {identity, std::make_unique<NvmlBackend>(host, identity, folder)};
}

}  // namespace keel::nvidia
