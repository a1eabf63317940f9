// __global__, __shared__, threadIdx and their kin, where the compiler has none: on the host, and in HIP
// without its headers (-nogpuinc). One kernel's source then serves everywhere. Include it in place of
// hip_runtime.h. Under -nogpuinc it must come before <algorithm> and <complex>, as clang's versions of those
// use the keywords.
#pragma once

#include "detail/platform.hpp"

#if defined(__CLANG_HIP_RUNTIME_WRAPPER_INCLUDED__) || defined(HIP_INCLUDE_HIP_HIP_RUNTIME_H)
#include <hip/hip_runtime.h>
#elif defined(__HIP__) || !defined(__CUDACC__)

#ifdef __HIP__
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __launch_bounds__(threads, ...) __attribute__((amdgpu_flat_work_group_size(1, threads)))

struct dim3 {
  std::uint32_t x, y, z;

  constexpr dim3(std::uint32_t first = 1, std::uint32_t second = 1, std::uint32_t third = 1)
      : x(first), y(second), z(third) {}
};

// clang's <new> names these once __device__ is defined. Nothing defines them for a kernel.
extern "C" __device__ void* malloc(__SIZE_TYPE__);
extern "C" __device__ void free(void*);

// What clang turns a launch into.
extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, __SIZE_TYPE__, struct ihipStream_t*);
extern "C" int __hipPushCallConfiguration(dim3, dim3, __SIZE_TYPE__ = 0, struct ihipStream_t* = nullptr);

// Not macros, as programs also name their own variables so.
#define GPUKEEL_WMMA_DETAIL_AXIS(axis, source)                   \
  GPUKEEL_WMMA_DETAIL_DEVICE static std::uint32_t get_##axis() { \
    return gpukeel::wmma::detail::source().axis;                 \
  }                                                              \
  __declspec(property(get = get_##axis)) std::uint32_t axis;
#define GPUKEEL_WMMA_DETAIL_COORDINATES(name, source) \
  struct gpukeel_wmma_##source {                      \
    GPUKEEL_WMMA_DETAIL_AXIS(x, source)               \
    GPUKEEL_WMMA_DETAIL_AXIS(y, source)               \
    GPUKEEL_WMMA_DETAIL_AXIS(z, source)               \
  };                                                  \
  static constexpr gpukeel_wmma_##source name {}
GPUKEEL_WMMA_DETAIL_COORDINATES(threadIdx, thread_index);
GPUKEEL_WMMA_DETAIL_COORDINATES(blockIdx, block_index);
GPUKEEL_WMMA_DETAIL_COORDINATES(blockDim, block_extent);
GPUKEEL_WMMA_DETAIL_COORDINATES(gridDim, grid_extent);
#undef GPUKEEL_WMMA_DETAIL_COORDINATES
#undef GPUKEEL_WMMA_DETAIL_AXIS
#else
#define __global__
#define __device__
#define __host__
#define __shared__ thread_local  // A workgroup runs on one thread of the host.
#define __launch_bounds__(...)

using gpukeel::wmma::dim3;
using gpukeel::wmma::fibers::blockDim;
using gpukeel::wmma::fibers::blockIdx;
using gpukeel::wmma::fibers::gridDim;
using gpukeel::wmma::fibers::threadIdx;
#endif

#define __forceinline__ inline __attribute__((always_inline))

static constexpr int warpSize = gpukeel::wmma::wave_size;

static GPUKEEL_WMMA_DETAIL_DEVICE void __syncthreads() { gpukeel::wmma::detail::barrier(); }

// For all lanes together, and values of up to four bytes.
template <class T>
static GPUKEEL_WMMA_DETAIL_DEVICE T __shfl(T value, int from, int width = warpSize) {
  namespace detail = gpukeel::wmma::detail;
  static_assert(sizeof(T) <= 4, "gpukeel/wmma: this __shfl moves at most four bytes");
  const auto within = static_cast<std::uint32_t>(width - 1);
  std::uint32_t word = 0;
  __builtin_memcpy(&word, &value, sizeof value);
  word = detail::shuffle(word, (detail::lane() & ~within) | (static_cast<std::uint32_t>(from) & within));
  return detail::bits_at<T>(&word);
}

template <class T>
static GPUKEEL_WMMA_DETAIL_DEVICE T __shfl_xor(T value, int mask, int width = warpSize) {
  const auto own = static_cast<int>(gpukeel::wmma::detail::lane());
  return __shfl(value, (own ^ mask) / width > own / width ? own : own ^ mask);
}

template <class T>
static GPUKEEL_WMMA_DETAIL_DEVICE T __shfl_down(T value, int distance, int width = warpSize) {
  const auto own = static_cast<int>(gpukeel::wmma::detail::lane());
  return __shfl(value, own % width + distance < width ? own + distance : own);
}

#endif
