// The little of a GPU runtime that these programs need, for HIP with or without its headers, CUDA, and the
// host.
#pragma once

#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

#include <gpukeel/wmma/keywords.hpp>

#if defined(__HIP__) && !defined(HIP_INCLUDE_HIP_HIP_RUNTIME_H)
enum hipMemcpyKind { hipMemcpyHostToDevice = 1, hipMemcpyDeviceToHost = 2 };
extern "C" {
int hipMalloc(void**, std::size_t);
int hipFree(void*);
int hipMemcpy(void*, const void*, std::size_t, hipMemcpyKind);
int hipDeviceSynchronize();
int hipGetLastError();
const char* hipGetErrorString(int);
}
#endif

#if defined(__HIP__)
#define EXAMPLE_RUNTIME(name) hip##name
#elif defined(__CUDACC__)
#define EXAMPLE_RUNTIME(name) cuda##name
#endif

namespace example {

#ifdef EXAMPLE_RUNTIME
constexpr bool on_gpu = true;

template <class Status>
void check(Status status, const std::string& what) {
  if (status != 0) throw std::runtime_error(what + ": " + EXAMPLE_RUNTIME(GetErrorString)(status));
}

inline void* allocate(std::size_t bytes) {
  void* memory = nullptr;
  check(EXAMPLE_RUNTIME(Malloc)(&memory, bytes), "cannot allocate on the GPU");
  return memory;
}
inline void release(void* memory) { static_cast<void>(EXAMPLE_RUNTIME(Free)(memory)); }
inline void copy(void* to, const void* from, std::size_t bytes, bool to_gpu) {
  const auto way = to_gpu ? EXAMPLE_RUNTIME(MemcpyHostToDevice) : EXAMPLE_RUNTIME(MemcpyDeviceToHost);
  check(EXAMPLE_RUNTIME(Memcpy)(to, from, bytes, way), "cannot copy");
}
inline void wait() { check(EXAMPLE_RUNTIME(DeviceSynchronize)(), "a kernel failed"); }

template <class... Parameters, class... Arguments>
void start(void (*kernel)(Parameters...), dim3 grid, dim3 block, Arguments... arguments) {
  kernel<<<grid, block>>>(arguments...);
  check(EXAMPLE_RUNTIME(GetLastError)(), "cannot launch a kernel");
}
#else
constexpr bool on_gpu = false;

inline void* allocate(std::size_t bytes) { return ::operator new(bytes); }
inline void release(void* memory) { ::operator delete(memory); }
inline void copy(void* to, const void* from, std::size_t bytes, bool /*to_gpu*/) {
  std::memcpy(to, from, bytes);
}
inline void wait() {}

template <class... Parameters, class... Arguments>
void start(void (*kernel)(Parameters...), dim3 grid, dim3 block, Arguments... arguments) {
  gpukeel::wmma::launch(grid, block, kernel, arguments...);
}
#endif

template <class T>
class Buffer {
 public:
  explicit Buffer(const std::vector<T>& values)
      : count_(values.size()), memory_(static_cast<T*>(allocate(count_ * sizeof(T)))) {
    copy(memory_, values.data(), count_ * sizeof(T), true);
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { release(memory_); }

  T* get() const { return memory_; }
  std::vector<T> read() const {
    wait();
    std::vector<T> values(count_);
    copy(values.data(), memory_, count_ * sizeof(T), false);
    return values;
  }

 private:
  std::size_t count_;
  T* memory_;
};

static __global__ void tell_wave_size(unsigned* lanes) { *lanes = gpukeel::wmma::wave_size; }

// The one that the kernels were built with for this GPU, which may be 32 logical lanes of 64.
static unsigned wave_size_in_use() {
  const Buffer<unsigned> lanes({0U});
  start(tell_wave_size, 1, 1, lanes.get());
  return lanes.read()[0];
}

}  // namespace example
