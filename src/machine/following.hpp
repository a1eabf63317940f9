#pragma once

#include <functional>
#include <memory>

#include "gpu/backend.hpp"

namespace keel::machine {

using OpenGpu = std::function<gpu::Gpu(const pci::SysfsDevice&)>;

// `backend`, made anew by `open` when another driver takes the device. With a null backend, for a GPU that
// hung while it was being found, the first answer is "timed out" and later reads try again.
std::unique_ptr<gpu::Backend> following_the_driver(host::Host& host, const pci::SysfsDevice& device,
                                                   std::unique_ptr<gpu::Backend> backend, OpenGpu open);

}  // namespace keel::machine
