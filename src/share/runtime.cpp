#include "share/runtime.hpp"

#include <atomic>

namespace keel::share {

Runtime::Runtime(Family family, host::LoadedLibrary library)
    : library_(library),
      family_(family),
      pointer_attribute_(reinterpret_cast<decltype(pointer_attribute_)>(::dlsym(
          library.handle(), family == Family::hip ? "hipPointerGetAttribute" : "cuPointerGetAttribute"))) {}

Outcome<Runtime*> Runtime::find(Family family, const std::string& path) {
  static std::atomic<Runtime*> latest = nullptr;  // A list without a lock, which a fork could leave held.
  const auto known = [&](void* handle) {
    Runtime* one = latest;
    while (one != nullptr &&
           (one->family_ != family || (handle != nullptr && one->library_.handle() != handle))) {
      one = one->earlier_;
    }
    return one;
  };
  if (Runtime* any = path.empty() ? known(nullptr) : nullptr) return any;
  const bool is_hip = family == Family::hip;
  const char* stem = is_hip ? "libamdhip64" : "libcuda";
  const auto library = path.empty() ? host::LoadedLibrary::with_stem(stem) : host::LoadedLibrary::at(path);
  if (!library && !path.empty()) {
    return refuse(Fault::no_runtime, "a runtime that dlmopen has loaded is out of reach");
  }
  if (!library) {
    return refuse(Fault::no_runtime, "this process has not loaded {}; start {} first", stem,
                  is_hip ? "HIP" : "CUDA");
  }
  if (Runtime* same = known(library.handle())) return same;
  Runtime* made = (is_hip ? hip_runtime(library) : cuda_runtime(library)).release();
  while (!latest.compare_exchange_weak(made->earlier_, made)) {
  }
  return made;
}

std::uint64_t Runtime::stamp_of(Address pointer) const {
  std::uint64_t id = 0;  // HIP writes only the lower half.
  return pointer_attribute_ != nullptr && pointer_attribute_(&id, host::memory::its_buffer_id, pointer) == 0
             ? id
             : 0;
}

GpuName Runtime::name_of(int device) const {
  GpuName name;
  // Only CUDA's second form gives a MIG instance's own.
  if (!call("DeviceGetUuid_v2", name.uuid.data(), device)) {
    (void)call("DeviceGetUuid", name.uuid.data(), device);
  }
  (void)call("DeviceGetPCIBusId", name.pci_address.data(), int{sizeof name.pci_address}, device);
  return name;
}

std::optional<int> Runtime::device_called(const GpuName& name) const {
  int count = 0;
  (void)call(family_ == Family::hip ? "GetDeviceCount" : "DeviceGetCount", &count);
  std::optional<int> match;
  for (int device = 0; device < count; ++device) {
    if (name_of(device) != name) continue;
    if (match) return std::nullopt;
    match = device;
  }
  return match;
}

Outcome<void> Runtime::outcome_of(std::string_view name, int status) const {
  if (status == 0) return {};
  if (status == -1) return refuse(Fault::call_failed, "this runtime has no {}", name);
  return refuse(Fault::call_failed, "{} gave error {} ({})", name, status, name_of_error(status));
}

}  // namespace keel::share
