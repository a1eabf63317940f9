#include "share/runtime.hpp"

#include <atomic>

namespace keel::share {

Outcome<Runtime*> Runtime::find(Family family, const std::string& path) {
  static std::array<std::atomic<Runtime*>, 2> found{};
  std::atomic<Runtime*>& known = found[static_cast<std::size_t>(family)];
  if (known != nullptr) return known.load();
  const bool is_hip = family == Family::hip;
  const char* stem = is_hip ? "libamdhip64" : "libcuda";
  const auto library = path.empty() ? host::LoadedLibrary::with_stem(stem) : host::LoadedLibrary::at(path);
  if (!library) {
    return refuse(Fault::no_runtime, "this process has not loaded {}; start {} first", stem,
                  is_hip ? "HIP" : "CUDA");
  }
  std::unique_ptr<Runtime> made = is_hip ? hip_runtime(library) : cuda_runtime(library);
  Runtime* first = nullptr;
  return known.compare_exchange_strong(first, made.get()) ? made.release() : first;
}

std::uint64_t Runtime::stamp_of(Address pointer) const {
  std::uint64_t id = 0;  // HIP writes only the lower half.
  return call("PointerGetAttribute", &id, host::memory::its_buffer_id, pointer) ? id : 0;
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
