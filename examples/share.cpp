// The three steps of ROCm/clr#265 between two processes: map virtual memory, export it, and open it in the
// other. Each process then reads what the other wrote.
//
//   hipcc share.cpp -lgpukeel -o share          or    c++ -DWITH_CUDA share.cpp -lgpukeel -lcuda -o share
//   ./share                                     by the sharing calls
//   gpukeel guard --bridge -- ./share legacy    by the report's own calls
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>
#include <numeric>

#include <gpukeel/gpukeel.hpp>

#ifdef WITH_CUDA
#include <cuda.h>
#define GPU(name) cu##name
#define GPU_TYPE(hip, cuda) cuda
using Pointer = CUdeviceptr;
#else
#include <hip/hip_runtime_api.h>
#define GPU(name) hip##name
#define GPU_TYPE(hip, cuda) hip
using Pointer = void*;
#endif
#define MUST(call) must(call, #call)

namespace {

using LegacyHandle = GPU_TYPE(hipIpcMemHandle_t, CUipcMemHandle);
constexpr std::size_t chunk = 2 << 20, size = 2 * chunk;

void must(int status, const char* call) {
  if (status != 0) throw std::runtime_error(std::string(call) + " gave " + std::to_string(status));
}

void start_runtime() {
  MUST(GPU(Init)(0));
#ifdef WITH_CUDA
  CUcontext context = nullptr;
  MUST(cuDevicePrimaryCtxRetain(&context, 0));
  MUST(cuCtxSetCurrent(context));
#endif
}

// As a memory saver does it: in chunks, and on AMD with no handle type.
void* map_virtual_memory() {
  GPU_TYPE(hipMemAllocationProp, CUmemAllocationProp) properties{};
  properties.type = GPU_TYPE(hipMemAllocationTypePinned, CU_MEM_ALLOCATION_TYPE_PINNED);
  properties.location.type = GPU_TYPE(hipMemLocationTypeDevice, CU_MEM_LOCATION_TYPE_DEVICE);
#ifdef WITH_CUDA
  properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
#endif
  Pointer start{};
  MUST(GPU(MemAddressReserve)(&start, size, 0, {}, 0));
  for (std::size_t offset = 0; offset < size; offset += chunk) {
    GPU_TYPE(hipMemGenericAllocationHandle_t, CUmemGenericAllocationHandle) physical{};
    MUST(GPU(MemCreate)(&physical, chunk, &properties, 0));
    MUST(GPU(MemMap)((Pointer)((char*)start + offset), chunk, 0, physical, 0));
    MUST(GPU(MemRelease)(physical));
  }
  const GPU_TYPE(hipMemAccessDesc, CUmemAccessDesc) access{
      properties.location, GPU_TYPE(hipMemAccessFlagsProtReadWrite, CU_MEM_ACCESS_FLAGS_PROT_READWRITE)};
  MUST(GPU(MemSetAccess)(start, size, &access, 1));
  return (void*)start;
}

void copy(void* to, void* from) {
  MUST(GPU_TYPE(hipMemcpy(to, from, size, hipMemcpyDefault), cuMemcpy((Pointer)to, (Pointer)from, size)));
  MUST(GPU_TYPE(hipDeviceSynchronize(), cuCtxSynchronize()));
}

std::vector<int> counting_from(int first) {
  std::vector<int> numbers(size / sizeof(int));
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

void expect(void* memory, int first, const char* whose) {
  std::vector<int> found(size / sizeof(int));
  copy(found.data(), memory);
  if (found != counting_from(first)) throw std::runtime_error(std::string(whose) + " data did not arrive");
  std::cout << whose << " data arrived\n" << std::flush;
}

// The program's own channel. MPI or a file would do as well.
template <class Message>
void tell(int channel, const Message& message) {
  MUST(send(channel, &message, sizeof message, MSG_NOSIGNAL) != sizeof message);
}

template <class Message>
Message hear(int channel) {
  Message message{};
  if (recv(channel, &message, sizeof message, MSG_WAITALL) != sizeof message)
    throw std::runtime_error("the other process gave up");
  return message;
}

void own(int channel, bool legacy) {
  void* memory = map_virtual_memory();
  copy(memory, counting_from(1).data());
  std::optional<gpukeel::Export> offered;
  if (legacy) {
    LegacyHandle handle{};
    MUST(GPU(IpcGetMemHandle)(&handle, (Pointer)memory));
    tell(channel, handle);
  } else {
    offered.emplace(GPU_TYPE(GPUKEEL_HIP, GPUKEEL_CUDA), memory, size);
    tell(channel, offered->token());
  }
  hear<char>(channel);
  expect(memory, -7, "the importer's");
}

void import(int channel, bool legacy) {
  std::optional<gpukeel::Import> imported;
  Pointer opened{};
  if (legacy) {
    MUST(GPU(IpcOpenMemHandle)(&opened, hear<LegacyHandle>(channel), 1));
  } else {
    imported.emplace(hear<gpukeel_token>(channel));
  }
  void* memory = legacy ? (void*)opened : imported->pointer();
  expect(memory, 1, "the owner's");
  copy(memory, counting_from(-7).data());
  if (legacy) MUST(GPU(IpcCloseMemHandle)(opened));
  tell(channel, '.');
}

}  // namespace

int main(int count, char** words) try {
  const bool legacy = count > 1 && std::string_view(words[1]) == "legacy";
  const char* auditors = std::getenv("LD_AUDIT");
  if (legacy && (auditors == nullptr ||
                 std::string_view(auditors).find("libgpukeel_guard") == std::string_view::npos)) {
    throw std::runtime_error("these calls can crash the kernel; run them only under gpukeel guard");
  }
  int ends[2] = {};
  MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
  const pid_t child = fork();  // Before the runtime starts.
  MUST(child < 0);
  close(ends[child == 0 ? 0 : 1]);
  start_runtime();
  if (child == 0) {
    import(ends[1], legacy);
    return 0;
  }
  own(ends[0], legacy);
  int status = 0;
  return waitpid(child, &status, 0) == child && status == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "share: " << error.what() << '\n';
  return 1;
}
