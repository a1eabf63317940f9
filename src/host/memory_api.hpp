// What HIP, ROCr and CUDA declare for sharing memory. The tests check it against the vendors' headers.
// The guard includes this too, so it needs no library.
#pragma once

#include <cstddef>
#include <cstdint>

namespace keel::host {

// As a number. The runtimes take and give it in the place of a pointer.
using Address = std::uintptr_t;
static_assert(sizeof(Address) == 8);

// HIP and CUDA agree on these.
namespace memory {

inline constexpr int invalid_value = 1, invalid_context = 201;
inline constexpr int on_device = 1, read_and_write = 3, posix_descriptor = 1;
inline constexpr unsigned lazy_peer_access = 1;

// Of a pointer. The last two are CUDA's alone.
inline constexpr int its_context = 1, its_type = 2, its_buffer_id = 7, is_managed = 8, its_device = 9,
                     suits_legacy_handles = 10, its_range_start = 11, its_range_size = 12,
                     its_handle_types = 14, its_pool = 17, its_mapping_size = 18, its_mapping_start = 19;
// Of its_type, in CUDA and from HIP 6 on. HIP 5 has each less by one.
inline constexpr int host_type = 1, device_type = 2;

struct LegacyHandle {
  unsigned char bytes[64];

  bool operator==(const LegacyHandle&) const = default;
};

struct Location {
  int type, id;
};

struct Access {
  Location location;
  int flags;
};

struct AllocationProperties {
  int type, handle_types;
  Location location;
  std::uint64_t rest[2];
};

}  // namespace memory

namespace hip {

constexpr int release(int major, int minor) { return major * 10'000'000 + minor * 100'000; }

struct PointerAttributes {
  int type, device;
  Address on_device, on_host;
  int is_managed;
  unsigned flags;
};

// In a legacy handle, after ROCr's 32 bytes.
inline constexpr std::size_t handle_process_at = 48, handle_device_at = 52;

}  // namespace hip

namespace hsa {

inline constexpr int invalid_argument = 0x1001, invalid_agent = 0x1004;
inline constexpr int unknown_pointer = 0, reserved_pointer = 5, mapped_pointer = 6;

struct PointerInfo {
  std::uint32_t own_size;
  int type;
  Address start, host_start;
  std::size_t size;
  std::uint64_t rest[3];
};

}  // namespace hsa
}  // namespace keel::host
