#include "guard/process.hpp"

#include <dlfcn.h>

#include "share/probes.hpp"

namespace keel::guard {

int Process::add(const Image& image) {
  if (!libc && image.is_called("libc")) libc = image;
  if (!threads && image.has("pthread_create") && image.has("pthread_join")) threads = image;
  const Role role = image.is_called("libamdhip64")        ? Role::hip
                    : image.is_called("libhsa-runtime64") ? Role::rocr
                    : image.is_called("libcuda")          ? Role::cuda
                                                          : Role::none;
  if (role == Role::none) return no_runtime;
  for (int place = 0; place < most_runtimes; ++place) {
    if (roles[place] != Role::none) continue;
    runtimes[place] = image;
    __atomic_store(&roles[place], const_cast<Role*>(&role), __ATOMIC_RELEASE);
    return place;
  }
  return no_room;
}

void Process::remove(const Image& image) {
  for (int place = 0; place < most_runtimes; ++place) {
    if (runtimes[place].dynamic == image.dynamic) roles[place] = Role::none;
  }
}

bool Process::is_vmm_for_hip(const Image& hip, Address pointer) const {
  // HIP may have ROCr inside, and show its functions.
  for (int place = 0; place < most_runtimes; ++place) {
    const auto verdict =
        roles[place] != Role::none ? share::rocr_verdict(runtimes[place], pointer) : share::Mapped::perhaps;
    if (verdict != share::Mapped::perhaps) return verdict == share::Mapped::yes;
  }
  struct Probe {
    const Image& hip;
    Address pointer;
    share::Mapped answer;
  } probe{hip, pointer, share::Mapped::no};
  void* (*const ask)(void*) = [](void* context) -> void* {
    Probe& state = *static_cast<Probe*>(context);
    state.answer = share::hip_maps(state.hip, state.pointer);
    return nullptr;
  };
  // Only an error that is pending needs another thread, which has a last error of its own.
  unsigned long thread = 0;
  if (hip.call("hipPeekAtLastError") != 0 &&
      threads.call("pthread_create", &thread, nullptr, ask, &probe) == 0) {
    threads.call("pthread_join", thread, nullptr);
  } else {
    ask(&probe);
    hip.call("hipGetLastError");
  }
  return probe.answer != share::Mapped::no;
}

// What ROCr would export is the reservation's own buffer, so one with nothing mapped at its start is as bad.
bool Process::is_vmm_for_rocr(const Image& rocr, Address pointer, std::size_t size) {
  if (!rocr.has("hsa_amd_vmem_get_access")) return false;
  const auto range = share::rocr_virtual_range(rocr, pointer);
  return share::rocr_maps(rocr, pointer) || (range.start == pointer && range.size == size && size > 0);
}

const char* Process::file_at(Address address) const {
  Dl_info about{};
  return libc.call("dladdr", address, &about) > 0 ? about.dli_fname : nullptr;
}

}  // namespace keel::guard
