// The primitives of platform.hpp on NVIDIA. Shuffles stand in for DPP.
#pragma once

#include "plain_dot.hpp"

GPUKEEL_WMMA_DETAIL_BEGIN
namespace detail {

using Triple = uint3;

GPUKEEL_WMMA_DETAIL_DEVICE Triple thread_index() { return threadIdx; }
GPUKEEL_WMMA_DETAIL_DEVICE Triple block_index() { return blockIdx; }
GPUKEEL_WMMA_DETAIL_DEVICE Triple block_extent() { return blockDim; }
GPUKEEL_WMMA_DETAIL_DEVICE Triple grid_extent() { return gridDim; }

// Not %laneid: the compiler would not move what depends on inline assembly out of loops.
GPUKEEL_WMMA_DETAIL_DEVICE u32 lane() {
  return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % wave_size;
}

GPUKEEL_WMMA_DETAIL_DEVICE void barrier() { __syncthreads(); }
GPUKEEL_WMMA_DETAIL_DEVICE void keep_in_step() {}
GPUKEEL_WMMA_DETAIL_DEVICE void around_store() { __syncwarp(); }
GPUKEEL_WMMA_DETAIL_DEVICE u32 shuffle(u32 word, u32 from) {
  return __shfl_sync(~0U, word, static_cast<int>(from));
}

template <u32 Bytes>
using Words = std::conditional_t<
    Bytes == 1, std::uint8_t,
    std::conditional_t<Bytes == 2, std::uint16_t,
                       std::conditional_t<Bytes == 4, u32, std::conditional_t<Bytes == 8, uint2, uint4>>>>;

template <u32 Count, class T>
GPUKEEL_WMMA_DETAIL_DEVICE void read_run(T* to, const T* memory) {
  const auto words = *reinterpret_cast<const Words<Count * sizeof(T)>*>(memory);
  __builtin_memcpy(static_cast<void*>(to), &words, sizeof words);
}

template <u32 Count, class T>
GPUKEEL_WMMA_DETAIL_DEVICE void write_run(T* memory, const T* from) {
  using Run = Words<Count * sizeof(T)>;
  *reinterpret_cast<Run*>(memory) = bits_at<Run>(from);
}

struct SharedWord {
  u32 words[sharers];

  GPUKEEL_WMMA_DETAIL_DEVICE explicit SharedWord(u32 own) {
    GPUKEEL_WMMA_DETAIL_UNROLL
    for (u32 i = 0; i < sharers; ++i) {
      words[i] = sharers == 1 ? own : __shfl_sync(~0U, own, static_cast<int>(i), sharers);
    }
  }

  template <Number Format, u32 From, class S>
  GPUKEEL_WMMA_DETAIL_DEVICE S dot(u32 b, S sum) const {
#if __CUDA_ARCH__ >= 610
    if constexpr (Format == Number::i8)
      return __dp4a(static_cast<int>(words[From]), static_cast<int>(b), sum);
    else
#endif
      return plain_dot<Format>(words[From], b, sum);
  }
};

}  // namespace detail
GPUKEEL_WMMA_DETAIL_END
