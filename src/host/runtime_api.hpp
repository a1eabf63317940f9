// The few constants of HIP, ROCr and CUDA that are used. The tests check them against the vendors' headers.
#pragma once

#include <cstddef>

namespace keel::host::hip {
// Of hipDeviceAttribute_t, which has kept these numbers from HIP 5 on.
inline constexpr int clock_rate = 5, memory_clock_rate = 60, multiprocessor_count = 63, pci_bus = 67,
                     pci_device = 68, pci_domain = 69;
// Where gcnArchName lies in hipDeviceProp_t. From HIP 6 on, the new layout has a function of its own.
inline constexpr std::size_t old_target_offset = 396, new_target_offset = 1160, properties_room = 8192;

inline constexpr int host_to_device = 1, device_to_host = 2;  // Of hipMemcpyKind.
}  // namespace keel::host::hip

namespace keel::host::hsa {
inline constexpr int agent_device = 17, gpu_device = 1;
inline constexpr int agent_location = 0xa006, agent_domain = 0xa00f, agent_uuid = 0xa011,
                     agent_driver_id = 0xa112;
}  // namespace keel::host::hsa

namespace keel::host::cuda {
inline constexpr int clock_rate = 13, multiprocessor_count = 16, memory_clock_rate = 36,
                     capability_major = 75, capability_minor = 76;
}  // namespace keel::host::cuda
