// Whether a pointer is VMM memory, asked so that no version of a runtime crashes or takes a reference.
// The guard includes this too, so it needs no library. A Library's call(name, ...) gives the function's
// status, or -1 if there is none of that name.
//
// hipMemRetainAllocationHandle is no probe: from HIP 6.2 to 7.13 it crashes on all other memory.
#pragma once

#include "host/memory_api.hpp"
#include "host/runtime_api.hpp"

namespace keel::share {

using host::Address;

template <class Library>
std::uint64_t first_gpu_agent(const Library& rocr) {
  struct Search {
    const Library& rocr;
    std::uint64_t found;
  } search{rocr, 0};
  int (*const visit)(std::uint64_t, void*) = [](std::uint64_t agent, void* context) {
    Search& state = *static_cast<Search*>(context);
    int type = 0;
    if (state.found == 0 &&
        state.rocr.call("hsa_agent_get_info", agent, host::hsa::agent_device, &type) == 0 &&
        type == host::hsa::gpu_device) {
      state.found = agent;
    }
    return 0;
  };
  rocr.call("hsa_iterate_agents", visit, static_cast<void*>(&search));
  return search.found;
}

// ROCr keeps no last error. It counts a mapping's end as part of it, so the next byte must be inside as well.
template <class Library>
bool rocr_maps(const Library& rocr, Address pointer) {
  const std::uint64_t agent = first_gpu_agent(rocr);
  const auto is_inside = [&](Address address) {
    int access = 0;
    const int status = rocr.call("hsa_amd_vmem_get_access", address, &access, agent);
    return status == 0 || (agent == 0 && status == host::hsa::invalid_agent);  // It finds the mapping first.
  };
  return is_inside(pointer) && is_inside(pointer + 1);
}

template <class Library>
host::hsa::PointerInfo rocr_pointer_info(const Library& rocr, Address pointer) {
  host::hsa::PointerInfo info{};
  info.own_size = sizeof info;
  const int status = rocr.call("hsa_amd_pointer_info", pointer, &info, nullptr, nullptr, nullptr);
  return status == 0 && pointer - info.start < info.size ? info : host::hsa::PointerInfo{};
}

// A range that ROCr has not allocated: a reservation, or in later versions a mapping in one. The size is 0
// for any other pointer.
template <class Library>
host::hsa::PointerInfo rocr_virtual_range(const Library& rocr, Address pointer) {
  using namespace host::hsa;
  const PointerInfo info = rocr_pointer_info(rocr, pointer);
  const bool is_virtual =
      info.type == unknown_pointer || info.type == reserved_pointer || info.type == mapped_pointer;
  return is_virtual ? info : PointerInfo{};
}

enum class Mapped : std::uint8_t { no, yes, perhaps };

// A ROCr that has never seen the pointer may be another library's, and not the one under HIP.
template <class Library>
Mapped rocr_verdict(const Library& rocr, Address pointer) {
  if (rocr_maps(rocr, pointer)) return Mapped::yes;
  const bool knows = rocr.has("hsa_amd_pointer_info") ? rocr_pointer_info(rocr, pointer).size > 0
                                                      : rocr.has("hsa_amd_vmem_get_access");
  return knows ? Mapped::no : Mapped::perhaps;
}

// For where no ROCr knows the pointer. It changes the thread's last error.
template <class Library>
Mapped hip_maps(const Library& hip, Address pointer) {
  using namespace host::memory;
  int version = 0;
  hip.call("hipRuntimeGetVersion", &version);
  // These have no VMM, and their hipMemGetAccess succeeds on anything.
  if (version < host::hip::release(6, 1)) return Mapped::no;
  const auto looks_mapped = [&](Address address) {
    unsigned long long flags = 0;
    const Location first{on_device, 0};
    return hip.call("hipMemGetAccess", &flags, &first, address) == 0;
  };
  if (!looks_mapped(pointer)) return Mapped::no;
  int suits = 0;
  if (hip.call("hipPointerGetAttribute", &suits, suits_legacy_handles, pointer) == 0) {
    return suits != 0 ? Mapped::no : Mapped::yes;
  }
  // An ordinary block that begins where a mapping ends looks mapped throughout.
  Address start = pointer;
  std::size_t size = 0;
  hip.call("hipMemGetAddressRange", &start, &size, pointer);
  return looks_mapped(start - 1) ? Mapped::perhaps : Mapped::yes;
}

// CUDA writes 4 or 8 bytes, needs no context for it, and keeps no last error. 0 if it gives none.
template <class Library>
std::uint64_t cuda_attribute(const Library& cuda, int attribute, Address pointer) {
  std::uint64_t value = 0;
  return cuda.call("cuPointerGetAttribute", &value, attribute, pointer) == 0 ? value : 0;
}

// All other device memory belongs to a context or to a pool.
template <class Library>
bool cuda_maps(const Library& cuda, Address pointer) {
  using namespace host::memory;
  const auto lacks = [&](int attribute) { return cuda_attribute(cuda, attribute, pointer) == 0; };
  return cuda_attribute(cuda, its_type, pointer) == device_type && lacks(suits_legacy_handles) &&
         lacks(its_context) && lacks(its_pool) && lacks(is_managed);
}

}  // namespace keel::share
