#pragma once

#include <vector>

#include "gpu/backend.hpp"

namespace keel::nvidia {

// The GPUs that NVML lists, for machines whose sysfs shows none (WSL2, gVisor). This opens every one.
OrErrno<std::vector<pci::SysfsDevice>> devices_from_nvml(host::Host& host);

// What can be said of a GPU that does not answer.
gpu::Identity identity_from_ids(const pci::SysfsDevice& device);

// `host` must outlive the result.
gpu::Gpu open_gpu(host::Host& host, const pci::SysfsDevice& device);

}  // namespace keel::nvidia
