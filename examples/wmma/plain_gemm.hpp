// An ordinary vector GEMM without fragments, to compare with: 8x8 outputs for each thread, staged in LDS.
#pragma once

#include <gpukeel/wmma/keywords.hpp>
#include <gpukeel/wmma/types.hpp>

namespace example {

using f16 = gpukeel::wmma::float16_t;

namespace plain {

constexpr unsigned threads = 256, tile = 128, depth = 16;

using Pair = std::uint32_t;  // Two f16.
struct alignas(16) Pairs {
  Pair x[4];
};

__device__ __forceinline__ float dot(Pair a, Pair b, float sum) {
#if defined(__HIP_DEVICE_COMPILE__) && __has_builtin(__builtin_amdgcn_fdot2) && !defined(__gfx900__) && \
    !defined(__gfx1010__)
  using Vector = _Float16 __attribute__((ext_vector_type(2)));
  return __builtin_amdgcn_fdot2(__builtin_bit_cast(Vector, a), __builtin_bit_cast(Vector, b), sum, false);
#else
  f16 left[2], right[2];
  __builtin_memcpy(left, &a, sizeof a);
  __builtin_memcpy(right, &b, sizeof b);
  return sum + static_cast<float>(left[0]) * static_cast<float>(right[0]) +
         static_cast<float>(left[1]) * static_cast<float>(right[1]);
#endif
}

}  // namespace plain

// The matrices are as for simple_gemm. m and n are multiples of 128, and k of 16.
// Launch n / 128 by m / 128 workgroups of 256 threads.
static __global__ void __launch_bounds__(plain::threads)
    plain_gemm(const f16* a, const f16* b, float* c, unsigned n, unsigned k) {
  using namespace plain;
  __shared__ Pairs staged_a[2][depth / 8][tile];
  __shared__ Pairs staged_b[2][depth / 8][tile];
  const std::size_t top = blockIdx.y * std::size_t{tile}, left = blockIdx.x * std::size_t{tile};
  const unsigned line = threadIdx.x / 2, part = threadIdx.x % 2, row = threadIdx.x / 16,
                 column = threadIdx.x % 16;
  const auto* from_a = reinterpret_cast<const Pairs*>(a + (top + line) * k) + part;
  const auto* from_b = reinterpret_cast<const Pairs*>(b + (left + line) * k) + part;

  float sums[8][8] = {};
  Pairs next_a = *from_a, next_b = *from_b;
  for (unsigned from = 0, side = 0; from < k; from += depth, side ^= 1) {
    for (unsigned p = 0; p < 4; ++p) {
      staged_a[side][part][line].x[p] = next_a.x[p];
      staged_b[side][part][line].x[p] = next_b.x[p];
    }
    __syncthreads();
    const unsigned ahead = (from + depth < k ? from + depth : from) / 8;
    next_a = from_a[ahead];
    next_b = from_b[ahead];
    for (unsigned step = 0; step < depth / 8; ++step) {
      Pairs columns[8];
      for (unsigned j = 0; j < 8; ++j) columns[j] = staged_b[side][step][column + 16 * j];
      for (unsigned i = 0; i < 8; ++i) {
        const Pairs own = staged_a[side][step][row + 16 * i];
        for (unsigned p = 0; p < 4; ++p) {
          for (unsigned j = 0; j < 8; ++j) sums[i][j] = dot(own.x[p], columns[j].x[p], sums[i][j]);
        }
      }
    }
  }
  for (std::size_t i = 0; i < 8; ++i) {
    for (std::size_t j = 0; j < 8; ++j) c[(top + row + 16 * i) * n + left + column + 16 * j] = sums[i][j];
  }
}

}  // namespace example
