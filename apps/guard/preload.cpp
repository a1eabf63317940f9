// The guard as LD_PRELOAD has it, for where LD_AUDIT cannot be used. HIP's own call into ROCr comes here too,
// which catches ctypes. It misses what RTLD_DEEPBIND binds, and has no bridge.
#include "guard/hooks.hpp"

// The program's C library has it. Under LD_AUDIT there is none, and nothing calls these.
#pragma weak dl_iterate_phdr

extern "C" {
int hipIpcGetMemHandle(keel::guard::LegacyHandle* handle, keel::guard::Address pointer);
int hsa_amd_ipc_memory_create(keel::guard::Address pointer, std::size_t size, void* handle);
}

namespace keel::guard {
namespace {

// RTLD_NEXT does not see a runtime that a plug-in brought along.
class Search {
 public:
  Search(Role role, const char* name) : role_(role), name_(name) {
    ::dl_iterate_phdr(
        [](dl_phdr_info* library, std::size_t /*size*/, void* search) {
          static_cast<Search*>(search)->visit(*library);
          return 0;
        },
        this);
  }

  explicit operator bool() const { return next_ != 0 && place_ >= 0; }
  Hooked hooked(void* caller) const {
    return {process_, role_, process_.runtimes[place_], next_, {name_, address_of(caller)}, false};
  }

 private:
  void visit(const dl_phdr_info& library) {
    Image image{library.dlpi_addr, nullptr, library.dlpi_name};
    for (unsigned i = 0; i < library.dlpi_phnum; ++i) {
      const ElfW(Phdr)& segment = library.dlpi_phdr[i];
      if (segment.p_type == PT_DYNAMIC) {
        image.dynamic = at_address<const ElfW(Dyn)*>(image.base + segment.p_vaddr);
      }
    }
    const int place = process_.add(image);
    if (place_ < 0 && place >= 0 && process_.roles[place] == role_) place_ = place;
    if (is_past_us_ && next_ == 0) next_ = image.function(name_);
    is_past_us_ |= image.dynamic == _DYNAMIC;
  }

  Role role_;
  const char* name_;
  Process process_;
  int place_ = -1;
  Address next_ = 0;  // Another preloaded library's, or the runtime's.
  bool is_past_us_ = false;
};

constexpr int hip_not_initialized = 3, hsa_not_initialized = 0x100b;

}  // namespace
}  // namespace keel::guard

int hipIpcGetMemHandle(keel::guard::LegacyHandle* handle, keel::guard::Address pointer) {
  using namespace keel::guard;
  const Search search(Role::hip, "hipIpcGetMemHandle");
  return search ? export_handle(search.hooked(__builtin_return_address(0)), handle, pointer)
                : hip_not_initialized;
}

int hsa_amd_ipc_memory_create(keel::guard::Address pointer, std::size_t size, void* handle) {
  using namespace keel::guard;
  const Search search(Role::rocr, "hsa_amd_ipc_memory_create");
  return search ? export_rocr_handle(search.hooked(__builtin_return_address(0)), pointer, size, handle)
                : hsa_not_initialized;
}
