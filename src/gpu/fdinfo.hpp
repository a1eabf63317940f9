#pragma once

#include <map>
#include <string>
#include <string_view>

#include "gpu/backend.hpp"

namespace keel::gpu {

// What /proc/PID/fdinfo/FD says of an open DRM node. Older kernels and drivers say none of it.
struct DrmClient {
  std::optional<PciAddress> device;
  Count id, pasid;
  Count memory_bytes;  // Resident in the GPU's own memory.
  Count shared_bytes;  // Resident in system memory (GTT).
  std::map<std::string, std::uint64_t> engine_nanoseconds;
};

DrmClient parse_fdinfo(std::string_view text);

}  // namespace keel::gpu
