// A GEMM that suits GPUs without matrix instructions: several blocks for each wave, and k contiguous in LDS.
#pragma once

#include <gpukeel/wmma/keywords.hpp>
#include <gpukeel/wmma/wmma.hpp>

namespace example {

namespace wmma = gpukeel::wmma;
using f16 = wmma::float16_t;

namespace tuned {
constexpr unsigned threads = 512, tile = 128, depth = 32;
constexpr unsigned pitch = depth + 8;  // Neighbouring rows then begin in different banks.
constexpr unsigned wave_rows = wmma::wave_size, wave_columns = 32;  // 32 sums in each lane.
// A vector back end holds whole rows, so a thin slice of k keeps it within its registers.
constexpr unsigned slice = wmma::has_matrix_instructions ? 16 : 8;
}  // namespace tuned

// The matrices are as for simple_gemm. m and n are multiples of 128, and k of 32.
// Launch n / 128 by m / 128 workgroups of 512 threads.
static __global__ void __launch_bounds__(tuned::threads)
    tuned_gemm(const f16* a, const f16* b, float* c, unsigned n, unsigned k) {
  using namespace tuned;
  using Everyone = wmma::fragment_scheduler::coop_row_major_2d<threads, 1>;
  alignas(16) __shared__ f16 staged_a[2][tile * pitch];
  alignas(16) __shared__ f16 staged_b[2][tile * pitch];

  const std::size_t top = blockIdx.y * std::size_t{tile}, left = blockIdx.x * std::size_t{tile};
  const std::size_t wave = threadIdx.x / wmma::wave_size;
  const std::size_t row = wave / (tile / wave_columns) * wave_rows,
                    column = wave % (tile / wave_columns) * wave_columns;

  wmma::fragment<wmma::matrix_a, tile, tile, depth, f16, wmma::row_major, Everyone> next_a;
  wmma::fragment<wmma::matrix_b, tile, tile, depth, f16, wmma::col_major, Everyone> next_b;
  wmma::fragment<wmma::accumulator, wave_rows, wave_columns, slice, float> sum;
  wmma::fill_fragment(sum, 0.0F);
  wmma::load_matrix_sync(next_a, a + top * k, k);
  wmma::load_matrix_sync(next_b, b + left * k, k);

  for (unsigned from = 0, side = 0; from < k; from += depth, side ^= 1) {
    // With two buffers one barrier is enough: the slowest wave is at most one step behind.
    wmma::store_matrix_sync(staged_a[side], next_a, pitch);
    wmma::store_matrix_sync(staged_b[side], next_b, pitch);
    wmma::synchronize_workgroup();
    // These loads are under way during the products. The last step repeats its own, which spares a branch.
    const unsigned ahead = from + depth < k ? from + depth : from;
    wmma::load_matrix_sync(next_a, a + top * k + ahead, k);
    wmma::load_matrix_sync(next_b, b + left * k + ahead, k);
#if defined(__HIP__) || defined(__CUDACC__)
#pragma unroll
#endif
    for (unsigned step = 0; step < depth; step += slice) {
      wmma::fragment<wmma::matrix_a, wave_rows, wave_columns, slice, f16, wmma::row_major> own_a;
      wmma::fragment<wmma::matrix_b, wave_rows, wave_columns, slice, f16, wmma::col_major> own_b;
      wmma::load_matrix_sync(own_a, staged_a[side] + row * pitch + step, pitch);
      wmma::load_matrix_sync(own_b, staged_b[side] + column * pitch + step, pitch);
      wmma::mma_sync(sum, own_a, own_b, sum);
#if defined(__HIP_DEVICE_COMPILE__)
      // Or the compiler would load several slices early, and run out of registers.
      if (!wmma::has_matrix_instructions) __builtin_amdgcn_sched_barrier(0);
#endif
    }
  }
  wmma::store_matrix_sync(c + (top + row) * n + left + column, sum, n, wmma::mem_row_major);
}

}  // namespace example
