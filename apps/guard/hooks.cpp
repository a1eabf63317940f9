#include "guard/hooks.hpp"

#include <dlfcn.h>
#include <linux/limits.h>

#include "guard/bridge.hpp"
#include "share/probes.hpp"
#include "share/token.hpp"

namespace keel::guard {
namespace {

const Bridge* loaded_bridge = nullptr;

template <class... Args>
int call_real(const Hooked& hooked, Args... arguments) {
  return at_address<int (*)(Args...)>(hooked.real)(arguments...);
}

const Bridge* bridge_in_use() { return __atomic_load_n(&loaded_bridge, __ATOMIC_ACQUIRE); }

const Bridge* load_bridge(const Process& process) {
  if (const Bridge* bridge = bridge_in_use()) return bridge;
  const char* own = process.file_at(address_of(&loaded_bridge));
  // dlopen would load it beside the guard, where there is no runtime.
  const auto open = at_address<void* (*)(Lmid_t, const char*, int)>(process.libc.function("dlmopen"));
  const auto find = at_address<void* (*)(void*, const char*)>(process.libc.function("dlsym"));
  if (own == nullptr || open == nullptr || find == nullptr) return nullptr;
  char path[PATH_MAX + NAME_MAX + 1];
  std::size_t size = 0;
  for (const char* end = file_name(own); own != end && size < PATH_MAX; ++own) path[size++] = *own;
  for (const char* name = bridge_file; *name != '\0'; ++name) path[size++] = *name;
  path[size] = '\0';
  void* library = open(LM_ID_BASE, path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  const auto entry =
      reinterpret_cast<const Bridge* (*)()>(library == nullptr ? nullptr : find(library, bridge_entry));
  if (entry != nullptr) __atomic_store_n(&loaded_bridge, entry(), __ATOMIC_RELEASE);
  return bridge_in_use();
}

constexpr const char* bridge_is_missing = "libgpukeel_bridge.so cannot be loaded from the guard's folder";

Bridge::Runtime runtime_of(const Hooked& hooked) { return {hooked.role == Role::cuda, hooked.runtime.path}; }

// Before HIP 7, a call that succeeds clears the last error. This one does as the hooked one would have.
int succeed(const Hooked& hooked) {
  int device = 0;
  if (hooked.role == Role::hip) hooked.runtime.call("hipGetDevice", &device);
  return 0;
}

}  // namespace

int export_handle(const Hooked& hooked, LegacyHandle* handle, Address pointer) {
  const bool is_vmm = handle != nullptr && pointer != 0 &&
                      (hooked.role == Role::cuda ? share::cuda_maps(hooked.runtime, pointer)
                                                 : hooked.process.is_vmm_for_hip(hooked.runtime, pointer));
  if (!is_vmm) return call_real(hooked, handle, pointer);
  const Bridge* bridge = hooked.bridges ? load_bridge(hooked.process) : nullptr;
  Bridge::Why why;
  if (bridge != nullptr && bridge->export_mapping(runtime_of(hooked), pointer, *handle, why)) {
    return succeed(hooked);
  }
  tell_of_refusal(hooked.process, hooked.role, hooked.call, pointer,
                  bridge != nullptr ? why.text
                  : hooked.bridges  ? bridge_is_missing
                                    : "");
  // CUDA refuses by itself. HIP refuses a null pointer just as its fixed versions refuse this one, and so
  // sets the last error.
  if (hooked.role == Role::cuda) return call_real(hooked, handle, pointer);
  call_real(hooked, handle, Address{0});
  return host::memory::invalid_value;
}

int export_rocr_handle(const Hooked& hooked, Address pointer, std::size_t size, void* handle) {
  if (!Process::is_vmm_for_rocr(hooked.runtime, pointer, size)) {
    return call_real(hooked, pointer, size, handle);
  }
  tell_of_refusal(hooked.process, hooked.role, hooked.call, pointer);
  return host::hsa::invalid_argument;
}

int open_handle(const Hooked& hooked, Address* pointer, LegacyHandle handle, unsigned flags) {
  const bool takes_flags =
      flags == host::memory::lazy_peer_access || (hooked.role == Role::cuda && flags == 0);
  if (share::carries_token(handle) && pointer != nullptr && takes_flags) {
    const Bridge* bridge = hooked.bridges ? load_bridge(hooked.process) : nullptr;
    Bridge::Why why;
    const auto opened =
        bridge != nullptr ? bridge->open(runtime_of(hooked), handle, *pointer, why) : Bridge::Opened::no;
    if (opened == Bridge::Opened::yes) return succeed(hooked);
    if (opened == Bridge::Opened::own_handle) return host::memory::invalid_context;
    tell_of_unopened(hooked.process, hooked.call,
                     bridge != nullptr ? why.text
                     : hooked.bridges  ? bridge_is_missing
                                       : "this process too must run under gpukeel guard --bridge");
  }
  return call_real(hooked, pointer, handle, flags);  // It refuses one of ours.
}

int close_handle(const Hooked& hooked, Address pointer) {
  const Bridge* bridge = bridge_in_use();
  return bridge != nullptr && bridge->close(pointer) ? succeed(hooked) : call_real(hooked, pointer);
}

// Nobody releases a legacy handle, so this is when its descriptors stop keeping the memory alive.
int unmap(const Hooked& hooked, Address pointer, std::size_t size) {
  if (const Bridge* bridge = bridge_in_use()) bridge->before_unmap(pointer, size);
  return call_real(hooked, pointer, size);
}

// From HIP 7.1, no call tells where one reservation ends and the next begins.
int reserve(const Hooked& hooked, Address* start, std::size_t size, std::size_t alignment, Address wanted,
            unsigned long long flags) {
  const int status = call_real(hooked, start, size, alignment, wanted, flags);
  if (const Bridge* bridge = status == 0 ? load_bridge(hooked.process) : nullptr) {
    bridge->after_reserve(*start, size);
  }
  return status;
}

// Memory savers request no handle type, and CUDA cannot add one later.
int create_shareable(const Hooked& hooked, void* handle, std::size_t size,
                     const host::memory::AllocationProperties* properties, unsigned long long flags) {
  if (properties != nullptr && properties->handle_types == 0 &&
      properties->location.type == host::memory::on_device) {
    host::memory::AllocationProperties shareable = *properties;
    shareable.handle_types = host::memory::posix_descriptor;
    if (call_real(hooked, handle, size, &shareable, flags) == 0) return 0;
  }
  return call_real(hooked, handle, size, properties, flags);
}

}  // namespace keel::guard
