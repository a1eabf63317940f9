#pragma once

#include "amd/kfd.hpp"
#include "gpu/visit.hpp"

namespace keel::amd {

// What rocminfo and `amd-smi static` tell, from KFD and sysfs.
gpu::Details read_details(host::Host& host, gpu::Visit& visit, const Kfd& kfd, const gpu::Identity& gpu);

}  // namespace keel::amd
