// The shortest GEMM: each wave makes one 16x16 block, straight from global memory.
#pragma once

#include <gpukeel/wmma/keywords.hpp>
#include <gpukeel/wmma/wmma.hpp>

namespace example {

namespace wmma = gpukeel::wmma;
using f16 = wmma::float16_t;

// c = a x b. a is m x k by rows, b is k x n by columns, and c is m x n by rows. All sizes are multiples
// of 16. Launch n / 16 by m / 16 workgroups of one wave.
static __global__ void simple_gemm(const f16* a, const f16* b, float* c, unsigned n, unsigned k) {
  const std::size_t row = blockIdx.y * std::size_t{16}, column = blockIdx.x * std::size_t{16};
  wmma::fragment<wmma::matrix_a, 16, 16, 16, f16, wmma::row_major> left;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, f16, wmma::col_major> right;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum;
  wmma::fill_fragment(sum, 0.0F);
  for (unsigned from = 0; from < k; from += 16) {
    wmma::load_matrix_sync(left, a + row * k + from, k);
    wmma::load_matrix_sync(right, b + column * k + from, k);
    wmma::mma_sync(sum, left, right, sum);
  }
  wmma::store_matrix_sync(c + row * n + column, sum, n, wmma::mem_row_major);
}

}  // namespace example
