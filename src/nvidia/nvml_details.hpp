// What NVML tells of a GPU beside its readings.
#pragma once

#include "nvidia/nvml_device.hpp"

namespace keel::nvidia {

// Fills in what NVML knows: name, UUID, target and partitions.
void identify(const NvmlDevice& device, gpu::Identity& identity);

gpu::Details read_details(const NvmlDevice& device, const gpu::Identity& identity);
gpu::Health read_health(const NvmlDevice& device);
gpu::Connections read_connections(const NvmlDevice& device, const std::vector<PciAddress>& other_gpus);
gpu::OrWhy<std::vector<gpu::Client>> read_clients(const NvmlDevice& device, const gpu::Identity& identity);

}  // namespace keel::nvidia
