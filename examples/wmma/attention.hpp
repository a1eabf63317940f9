// softmax(q x transpose(k) / sqrt(64)) x v, in one pass over the keys and without the matrix of scores.
#pragma once

#include <gpukeel/wmma/keywords.hpp>
#include <gpukeel/wmma/wmma.hpp>

namespace example {

namespace wmma = gpukeel::wmma;
using f16 = wmma::float16_t;

namespace attend {

constexpr unsigned head = 64, tile = 32, pitch = tile + 8;

// By the instruction, so that no math library is needed.
__device__ __forceinline__ float two_to_the(float power) {
#if defined(__HIP_DEVICE_COMPILE__)
  return __builtin_amdgcn_exp2f(power);
#elif defined(__CUDA_ARCH__)
  return exp2f(power);
#else
  return __builtin_exp2f(power);
#endif
}

// Which row an element is in is not promised. A load with no distance between columns gives each its row's
// value.
template <class Fragment>
__device__ __forceinline__ void scale_rows(Fragment& sums, const float* factors) {
  Fragment spread;
  wmma::load_matrix_sync(spread, factors, 0, wmma::mem_col_major);
  for (unsigned i = 0; i < Fragment::num_elements; ++i) sums.x[i] *= spread.x[i];
}

}  // namespace attend

// q, k, v and out are heads x length x 64, by rows. The length is a multiple of 32. If `causal`, a query sees
// no later key. Launch length / 32 by heads workgroups of one wave.
static __global__ void __launch_bounds__(64)
    attention(const f16* q, const f16* k, const f16* v, float* out, unsigned length, bool causal) {
  using namespace attend;
  constexpr float scale = 1.442695F / 8;  // For powers of two, and the root of the head's size.
  alignas(16) __shared__ float scores[tile * pitch];
  alignas(16) __shared__ f16 weights[tile * pitch];
  alignas(16) __shared__ float factors[tile];
  const std::size_t start = std::size_t{blockIdx.y} * length, top = blockIdx.x * std::size_t{tile};
  const std::size_t row = threadIdx.x;  // Each of the first 32 lanes does the softmax of one query.

  wmma::fragment<wmma::accumulator, tile, head, 16, float> result;
  wmma::fill_fragment(result, 0.0F);
  float highest = -3e38F, total = 0;
  for (std::size_t key = 0; key < (causal ? top + tile : length); key += tile) {
    wmma::fragment<wmma::accumulator, tile, tile, 16, float> score;
    wmma::fill_fragment(score, 0.0F);
    for (unsigned from = 0; from < head; from += 16) {
      wmma::fragment<wmma::matrix_a, tile, tile, 16, f16, wmma::row_major> queries;
      wmma::fragment<wmma::matrix_b, tile, tile, 16, f16, wmma::col_major> keys;
      wmma::load_matrix_sync(queries, q + (start + top) * head + from, head);
      wmma::load_matrix_sync(keys, k + (start + key) * head + from, head);
      wmma::mma_sync(score, queries, keys, score);
    }
    wmma::store_matrix_sync(scores, score, pitch, wmma::mem_col_major);
    wmma::synchronize_workgroup();

    if (row < tile) {
      const std::size_t seen = causal && key == top ? row + 1 : tile;
      const float before = highest;
      for (std::size_t i = 0; i < seen; ++i) {
        if (scores[i * pitch + row] > highest) highest = scores[i * pitch + row];
      }
      factors[row] = two_to_the((before - highest) * scale);
      total *= factors[row];
      for (std::size_t i = 0; i < tile; ++i) {
        const auto weight =
            static_cast<f16>(i < seen ? two_to_the((scores[i * pitch + row] - highest) * scale) : 0.0F);
        weights[row * pitch + i] = weight;
        total += static_cast<float>(weight);
      }
    }
    wmma::synchronize_workgroup();

    scale_rows(result, factors);
    for (std::size_t from = 0; from < tile; from += 16) {
      wmma::fragment<wmma::matrix_a, tile, head, 16, f16, wmma::row_major> shares;
      wmma::fragment<wmma::matrix_b, tile, head, 16, f16, wmma::row_major> values;
      wmma::load_matrix_sync(shares, weights + from, pitch);
      wmma::load_matrix_sync(values, v + (start + key + from) * head, head);
      wmma::mma_sync(result, shares, values, result);
    }
    wmma::synchronize_workgroup();
  }
  if (row < tile) factors[row] = 1 / total;
  wmma::synchronize_workgroup();
  scale_rows(result, factors);
  wmma::store_matrix_sync(out + (start + top) * head, result, head, wmma::mem_row_major);
}

}  // namespace example
