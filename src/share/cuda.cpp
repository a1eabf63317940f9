// Sharing on CUDA's driver interface, which keeps no last error.
#include "share/probes.hpp"
#include "share/runtime.hpp"

namespace keel::share {
namespace {

class CudaSeat : public Seat {
 public:
  // With `primary_of`, it has a reference to that device's primary context.
  CudaSeat(const Runtime& runtime, Address context, std::optional<int> primary_of = std::nullopt)
      : runtime_(runtime), context_(context), primary_of_(primary_of) {}
  CudaSeat(const CudaSeat&) = delete;
  CudaSeat& operator=(const CudaSeat&) = delete;
  ~CudaSeat() override {
    if (primary_of_) (void)runtime_.call("DevicePrimaryCtxRelease_v2", *primary_of_);
  }

  Outcome<void> run(const std::function<Outcome<void>()>& work) override {
    KEEL_TRY(runtime_.call("CtxPushCurrent_v2", context_));
    const auto pop = [](const Runtime* runtime) {
      Address popped = 0;
      (void)runtime->call("CtxPopCurrent_v2", &popped);
    };
    const std::unique_ptr<const Runtime, decltype(pop)> pushed(&runtime_, pop);
    return work();
  }

 private:
  const Runtime& runtime_;
  Address context_;
  std::optional<int> primary_of_;
};

class Cuda : public Runtime {
 public:
  explicit Cuda(host::LoadedLibrary library) : Runtime(Family::cuda, library) { library_.call("cuInit", 0U); }

  void aside(const std::function<void()>& work) override { work(); }

  Outcome<std::unique_ptr<Seat>> seat(int device) override {
    Address context = 0;
    if (current_device() == device && call("CtxGetCurrent", &context)) {
      return std::make_unique<CudaSeat>(*this, context);
    }
    KEEL_TRY(call("DevicePrimaryCtxRetain", &context, device));
    return std::make_unique<CudaSeat>(*this, context, device);
  }

  int current_device() override {
    int device = -1;
    return call("CtxGetDevice", &device) ? device : -1;
  }

  Block classify(Address pointer) override {
    using namespace host::memory;
    const auto attribute = [&](int which) { return cuda_attribute(library_, which, pointer); };
    const std::uint64_t type = attribute(its_type);
    if (type == 0) return {};
    Block block{Kind::plain, attribute(its_range_start), attribute(its_range_size),
                static_cast<int>(attribute(its_device))};
    block.kind = attribute(is_managed) != 0 ? Kind::managed
                 : type == host_type        ? Kind::host
                 : attribute(its_pool) != 0 ? Kind::pool
                 : is_mapped(pointer)       ? Kind::vmm
                                            : Kind::plain;
    if (block.kind == Kind::vmm) {  // Its range is the whole reservation.
      block.start = attribute(its_mapping_start);
      block.size = attribute(its_mapping_size);
      if (block.size == 0) (void)call("MemGetAddressRange_v2", &block.start, &block.size, pointer);
    }
    return block.holds(pointer) ? block : Block();
  }

  std::optional<Range> reservation_around(Address pointer) override {
    const Address start = cuda_attribute(library_, host::memory::its_range_start, pointer);
    return Range{start, start + cuda_attribute(library_, host::memory::its_range_size, pointer)};
  }

  Outcome<LegacyHandle> export_plain(const Block& block) override {
    if (cuda_attribute(library_, host::memory::suits_legacy_handles, block.start) == 0) {
      return refuse(
          Fault::not_shareable,
          "CUDA does not let this memory be exported; if it was imported, pass its owner's token on");
    }
    LegacyHandle handle{};
    CudaSeat owner(*this, cuda_attribute(library_, host::memory::its_context, block.start));
    KEEL_TRY(owner.run([&] { return call("IpcGetMemHandle", &handle, block.start); }));
    return handle;
  }

  Outcome<Descriptor> export_mapping(const Block& block) override {
    using namespace host::memory;
    if ((cuda_attribute(library_, its_handle_types, block.start) & posix_descriptor) == 0) {
      return refuse(
          Fault::not_shareable,
          "this VMM memory cannot be exported: ask cuMemCreate for CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, "
          "or run the owner under gpukeel guard --bridge, which does");
    }
    std::uint64_t handle = 0;
    KEEL_TRY(call("MemRetainAllocationHandle", &handle, block.start));
    int file = -1;
    const auto exported = call("MemExportToShareableHandle", &file, handle, posix_descriptor, 0ULL);
    (void)call("MemRelease", handle);
    KEEL_TRY(exported);
    return Descriptor(file);
  }

  Outcome<Address> open_plain(LegacyHandle handle, int /*owner*/) override {
    Address start = 0;
    KEEL_TRY(call("IpcOpenMemHandle_v2", &start, handle, host::memory::lazy_peer_access));
    return start;
  }

  Outcome<std::uint64_t> import_mapping(int file, std::uint64_t /*size*/) override {
    std::uint64_t handle = 0;
    KEEL_TRY(call("MemImportFromShareableHandle", &handle, static_cast<Address>(file),
                  host::memory::posix_descriptor));
    return handle;
  }

  bool is_mapped(Address pointer) override { return cuda_maps(library_, pointer); }

  void wait_for_device() override { (void)call("CtxSynchronize"); }

 private:
  std::string name_of_error(int status) const override {
    const char* name = nullptr;
    library_.call("cuGetErrorName", status, &name);
    return name != nullptr ? name : "unknown";
  }
};

}  // namespace

std::unique_ptr<Runtime> cuda_runtime(host::LoadedLibrary library) { return std::make_unique<Cuda>(library); }

}  // namespace keel::share
