// Sharing on HIP 5 to 7. docs/sharing.md has a table of the versions' quirks.
#include <fcntl.h>
#include <sys/mman.h>

#include <cstring>
#include <exception>

#include "base/quiet_thread.hpp"
#include "share/probes.hpp"
#include "share/runtime.hpp"

namespace keel::share {
namespace {

using host::hip::release;

void on_another_thread(const std::function<void()>& work) {
  std::exception_ptr failure;
  quiet_thread([&] {
    try {
      work();
    } catch (...) {
      failure = std::current_exception();
    }
  }).join();
  if (failure) std::rethrow_exception(failure);
}

// Up to 7.0 HIP takes a descriptor's address, and from 7.1 its value, cut to 32 bits; given the other, it
// crashes or fails. Vendors have carried the change back. An address that ends in the value serves both.
class TwoFacedDescriptor {
 public:
  explicit TwoFacedDescriptor(int file)
      : room_(::mmap(nullptr, room_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {
    if (room_ == MAP_FAILED) return;
    const auto start = reinterpret_cast<Address>(room_);
    const Address offset = (static_cast<Address>(file) - start) % period;
    const auto page = static_cast<Address>(::sysconf(_SC_PAGESIZE));
    char* const place = static_cast<char*>(room_) + offset;
    if (::mprotect(place - offset % page, 2 * page, PROT_READ | PROT_WRITE) != 0) return;
    std::memcpy(place, &file, sizeof file);
    place_ = place;
  }
  TwoFacedDescriptor(const TwoFacedDescriptor&) = delete;
  TwoFacedDescriptor& operator=(const TwoFacedDescriptor&) = delete;
  ~TwoFacedDescriptor() {
    if (room_ != MAP_FAILED) ::munmap(room_, room_size);
  }

  // 0 if the process may not have that many addresses.
  Address address() const { return reinterpret_cast<Address>(place_); }

 private:
  static constexpr Address period = Address{1} << 32U, room_size = period + (1U << 20U);

  void* room_;
  char* place_ = nullptr;
};

class HipSeat : public Seat {
 public:
  HipSeat(Runtime& runtime, int device) : runtime_(runtime), device_(device) {}

  Outcome<void> run(const std::function<Outcome<void>()>& work) override {
    Outcome<void> outcome;
    runtime_.aside([&] { outcome = runtime_.call("SetDevice", device_).and_then(work); });
    return outcome;
  }

 private:
  Runtime& runtime_;
  int device_;
};

class Hip final : public Runtime {
 public:
  explicit Hip(host::LoadedLibrary library) : Runtime(Family::hip, library) {
    aside([&] {
      library_.call("hipRuntimeGetVersion", &version_);
      int count = 0;
      library_.call("hipGetDeviceCount", &count);  // Some builds load ROCr only now.
    });
    rocr_ = library_.has("hsa_amd_vmem_get_access") ? library_
                                                    : host::LoadedLibrary::with_stem("libhsa-runtime64");
    if (!rocr_.has("hsa_amd_vmem_get_access")) rocr_ = {};
  }

  // The last error can be cleared but not set, so one that is pending is safe only from another thread's
  // calls. Otherwise no thread is used: while a library's constructor runs, a new one could not call HIP.
  void aside(const std::function<void()>& work) override {
    if (library_.call("hipPeekAtLastError") != 0) return on_another_thread(work);
    const auto restore = [device = current_device()](Hip* hip) {
      if (hip->current_device() != device) (void)hip->call("SetDevice", device);
      hip->library_.call("hipGetLastError");
    };
    const std::unique_ptr<Hip, decltype(restore)> at_end(this, restore);
    work();
  }

  Outcome<std::unique_ptr<Seat>> seat(int device) override {
    return std::make_unique<HipSeat>(*this, device);
  }

  int current_device() override {
    int device = -1;
    return call("GetDevice", &device) ? device : -1;
  }

  Block classify(Address pointer) override {
    using namespace host::memory;
    host::hip::PointerAttributes about{};
    if (!call("PointerGetAttributes", &about, pointer)) return {};
    const int type = about.type + (version_ < release(6, 0) ? 1 : 0);
    if (about.is_managed == 0 && type != host_type && type != device_type) return {};
    Block block{about.is_managed != 0 ? Kind::managed
                : type == host_type   ? Kind::host
                                      : Kind::plain,
                0, 0, about.device};
    // The attribute for the size has only 32 bits, and this crashes on a null output.
    if (!call("MemGetAddressRange", &block.start, &block.size, pointer)) return {};
    if (block.start == 0 && block.kind == Kind::host) {
      (void)call("PointerGetAttribute", &block.start, its_range_start, pointer);
    }
    if (block.start == 0 || !block.holds(pointer)) return {};
    if (block.kind != Kind::plain) return block;
    if (is_mapped(pointer)) block.kind = is_from_heap(block) ? Kind::pool : Kind::vmm;
    return block.kind == Kind::plain && rocr_virtual_range(rocr_, pointer).size > 0 ? Block() : block;
  }

  std::optional<Range> reservation_around(Address pointer) override {
    const auto range = rocr_virtual_range(rocr_, pointer);
    if (range.size == 0 || range.type == host::hsa::mapped_pointer) return std::nullopt;
    return Range{range.start, range.start + range.size};
  }

  Outcome<LegacyHandle> export_plain(const Block& block) override {
    LegacyHandle handle{};
    KEEL_TRY(call("SetDevice", block.device));
    if (const auto made = call("IpcGetMemHandle", &handle, block.start); !made) {
      return refuse(Fault::call_failed,
                    "{}; with the kernel's own amdgpu, set HSA_ENABLE_IPC_MODE_LEGACY=0 in both processes, "
                    "and allocate whole pages",
                    made.error().message);
    }
    return handle;
  }

  Outcome<Descriptor> export_mapping(const Block& block) override {
    KEEL_TRY(knows_descriptors());
    auto file = rocr_maps(rocr_, block.start) ? export_by_rocr(block) : export_by_hip(block);
    if (file && is_shorter(file->get(), block.size)) return refuse_heap_block();
    return file;
  }

  Outcome<Address> open_plain(LegacyHandle handle, int owner) override {
    // HIP refuses a handle with its own PID, which a process in another container may have too.
    int process = 0;
    std::memcpy(&process, handle.bytes + host::hip::handle_process_at, sizeof process);
    if (process == ::getpid()) std::memset(handle.bytes + host::hip::handle_process_at, 0, sizeof process);
    // It writes the exporter's ordinal, and reads it as one of the importer's.
    if (version_ >= release(7, 1)) {
      std::memcpy(handle.bytes + host::hip::handle_device_at, &owner, sizeof owner);
    }
    Address start = 0;
    KEEL_TRY(call("IpcOpenMemHandle", &start, handle, host::memory::lazy_peer_access));
    return start;
  }

  Outcome<std::uint64_t> import_mapping(int file, std::uint64_t size) override {
    KEEL_TRY(knows_descriptors());
    if (is_shorter(file, size)) {
      return refuse(Fault::bad_message, "the owner's memory is smaller than it says");
    }
    // The value 0 would be refused as a null pointer.
    const Descriptor above_zero(file == 0 ? ::fcntl(file, F_DUPFD_CLOEXEC, 1) : -1);
    if (above_zero) file = above_zero.get();
    auto argument = static_cast<Address>(file);
    std::optional<TwoFacedDescriptor> both;
    if (version_ < release(7, 2)) {
      if (both.emplace(file).address() != 0) {
        argument = both->address();
      } else if (version_ < release(7, 1)) {
        argument = reinterpret_cast<Address>(&file);
      }
    }
    std::uint64_t handle = 0;
    KEEL_TRY(call("MemImportFromShareableHandle", &handle, argument, host::memory::posix_descriptor));
    return handle;
  }

  bool is_mapped(Address pointer) override {
    const Mapped verdict = rocr_verdict(rocr_, pointer);
    return (verdict == Mapped::perhaps ? hip_maps(library_, pointer) : verdict) != Mapped::no;
  }

  void wait_for_device() override { (void)call("DeviceSynchronize"); }

 private:
  std::string name_of_error(int status) const override {
    auto* const name = reinterpret_cast<const char* (*)(int)>(::dlsym(library_.handle(), "hipGetErrorName"));
    return name != nullptr ? name(status) : "unknown";
  }

  Outcome<void> knows_descriptors() const {
    if (version_ >= release(6, 2)) return {};
    return refuse(Fault::not_shareable,
                  "HIP before 6.2 cannot share VMM memory; update ROCm, or allocate with hipMalloc");
  }

  // A dma-buf tells its size.
  static bool is_shorter(int file, std::uint64_t size) {
    const off_t end = ::lseek(file, 0, SEEK_END);
    return end >= 0 && static_cast<std::uint64_t>(end) < size;
  }

  static tl::unexpected<Refusal> refuse_heap_block() {
    return refuse(
        Fault::not_shareable,
        "this is a part of a pool's heap, from hipMallocAsync; allocate it with hipMalloc or hipMemCreate");
  }

  // From 7.0, pools carve their blocks from VMM mappings of their own.
  bool is_from_heap(const Block& block) const {
    constexpr Address page = 4096;
    if (version_ < release(7, 0)) return false;
    Address pool = 0;
    (void)call("PointerGetAttribute", &pool, host::memory::its_pool, block.start);
    const auto range = rocr_virtual_range(rocr_, block.start);
    const bool is_part =
        range.type == host::hsa::mapped_pointer && (range.start != block.start || range.size != block.size);
    return pool != 0 || is_part || block.start % page != 0 || block.size % page != 0;
  }

  bool begins_mapping(Address pointer) const {
    std::uint64_t handle = 0;
    if (rocr_.call("hsa_amd_vmem_retain_alloc_handle", &handle, pointer) != 0) return false;
    rocr_.call("hsa_amd_vmem_handle_release", handle);
    return true;
  }

  // ROCr's retain counts properly in every version, and its export does not ask which handle type was
  // requested.
  Outcome<Descriptor> export_by_rocr(const Block& block) const {
    const bool ends_in_mid_mapping = rocr_maps(rocr_, block.end()) && !begins_mapping(block.end());
    std::uint64_t handle = 0;
    if (ends_in_mid_mapping || rocr_.call("hsa_amd_vmem_retain_alloc_handle", &handle, block.start) != 0) {
      return refuse_heap_block();
    }
    int file = -1;
    const int status = rocr_.call("hsa_amd_vmem_export_shareable_handle", &file, handle, std::uint64_t{0});
    rocr_.call("hsa_amd_vmem_handle_release", handle);
    if (status != 0) {
      return refuse(Fault::call_failed,
                    "hsa_amd_vmem_export_shareable_handle gave error {:#x}; each shared mapping takes a "
                    "descriptor, so see ulimit -n",
                    status);
    }
    return Descriptor(file);
  }

  Outcome<Descriptor> export_by_hip(const Block& block) const {
    if (hip_maps(library_, block.start) != Mapped::yes) {
      return refuse(Fault::not_shareable,
                    "without ROCr as a shared library, this HIP cannot safely tell a mapping from the block "
                    "after one; use ROCm 7.11 or later");
    }
    std::uint64_t handle = 0;
    KEEL_TRY(call("MemRetainAllocationHandle", &handle, block.start));
    int file = -1;
    const auto exported =
        call("MemExportToShareableHandle", &file, handle, host::memory::posix_descriptor, 0ULL);
    // Before, retain takes no reference, and a release would drop the owner's.
    if (version_ >= release(7, 12)) (void)call("MemRelease", handle);
    if (!exported) {
      return refuse(Fault::not_shareable, "{}; ask hipMemCreate for hipMemHandleTypePosixFileDescriptor",
                    exported.error().message);
    }
    return Descriptor(file);
  }

  int version_ = 0;
  host::LoadedLibrary rocr_;  // Empty if it has no VMM, or is out of reach.
};

}  // namespace

std::unique_ptr<Runtime> hip_runtime(host::LoadedLibrary library) { return std::make_unique<Hip>(library); }

}  // namespace keel::share
