#pragma once

#include <memory>

#include "amd/kfd.hpp"
#include "gpu/backend.hpp"

namespace keel::amd {

// What can be said with no file of the GPU's own, for one that does not answer.
gpu::Identity identity_from_tables(const pci::SysfsDevice& device, const Kfd& kfd);

// `host` must outlive the result.
gpu::Gpu open_gpu(host::Host& host, const pci::SysfsDevice& device, std::shared_ptr<const Kfd> kfd);

}  // namespace keel::amd
