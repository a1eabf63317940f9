#pragma once

#include "amd/kfd.hpp"
#include "gpu/visit.hpp"

namespace keel::amd {

// All but the links' states, which are in gpu_metrics. xgmi_error is left alone, as reading it clears it.
gpu::Health read_health(host::Host& host, gpu::Visit& visit, const Kfd& kfd, const gpu::Identity& gpu);

}  // namespace keel::amd
