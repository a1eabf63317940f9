// Runs the same kernels on gpukeel's fragments and on nvcuda::wmma, in turns, and compares both with cuBLAS.
// nvcc -std=c++17 -O3 -arch=native -Iinclude bench/nvidia_wmma.cu -lcublas -o nvidia_wmma && ./nvidia_wmma
// With -DGPUKEEL_WMMA_SHARE=1, 4 or 8 it checks a vector layout, for which there is no target of speed.
#include <cublas_v2.h>
#include <mma.h>

#include <algorithm>
#include <cstdio>
#include <random>

#include <gpukeel/wmma/wmma.hpp>

#include "../examples/wmma/runtime.hpp"

#define API(name, space)                                                              \
  struct name {                                                                       \
    template <bool ByRows>                                                            \
    using Layout = std::conditional_t<ByRows, space::row_major, space::col_major>;    \
    using A = space::fragment<space::matrix_a, 16, 16, 16, __half, space::row_major>; \
    template <bool ByRows>                                                            \
    using B = space::fragment<space::matrix_b, 16, 16, 16, __half, Layout<ByRows>>;   \
    using C = space::fragment<space::accumulator, 16, 16, 16, float>;                 \
    static constexpr auto by_rows = space::mem_row_major;                             \
  }
API(Ours, gpukeel::wmma);
API(Theirs, nvcuda::wmma);

constexpr unsigned size = 4096;

// Each of a workgroup's 16 waves makes one block, from global memory.
template <class Api, bool BByRows>
__global__ void __launch_bounds__(512) simple(const __half* a, const __half* b, float* c, unsigned n) {
  const unsigned wave = threadIdx.x / 32, row = blockIdx.y * 64 + wave / 4 * 16,
                 column = blockIdx.x * 64 + wave % 4 * 16;
  typename Api::A left;
  typename Api::template B<BByRows> right;
  typename Api::C sum;
  fill_fragment(sum, 0.0F);
  for (unsigned k = 0; k < n; k += 16) {
    load_matrix_sync(left, a + row * n + k, n);
    load_matrix_sync(right, b + (BByRows ? k * n + column : column * n + k), n);
    mma_sync(sum, left, right, sum);
  }
  store_matrix_sync(c + row * n + column, sum, n, Api::by_rows);
}

// Each of 8 waves makes 4x2 blocks, from two buffers in shared memory.
template <class Api, bool BByRows>
__global__ void __launch_bounds__(256, 2) staged(const __half* a, const __half* b, float* c, unsigned n) {
  constexpr unsigned pitch = 40, b_pitch = BByRows ? 136 : 40, b_runs = BByRows ? 16 : 4;
  alignas(32) __shared__ __half near_a[2][128 * pitch];
  alignas(32) __shared__ __half near_b[2][128 * pitch];
  const unsigned top = blockIdx.y * 128, side = blockIdx.x * 128, row = threadIdx.x / 128 * 64,
                 column = threadIdx.x / 32 % 4 * 32;
  uint4 next[2][2];
  const auto fetch = [&](unsigned k) {
    for (unsigned i = 0, run = threadIdx.x; i < 2; ++i, run += 256) {
      next[i][0] = *reinterpret_cast<const uint4*>(a + (top + run / 4) * n + k + run % 4 * 8);
      next[i][1] = *reinterpret_cast<const uint4*>(b + ((BByRows ? k : side) + run / b_runs) * n +
                                                   (BByRows ? side : k) + run % b_runs * 8);
    }
  };
  typename Api::C sums[4][2];
  for (unsigned i = 0; i < 8; ++i) fill_fragment(sums[i / 2][i % 2], 0.0F);
  fetch(0);
  for (unsigned k = 0, buffer = 0; k < n; k += 32, buffer ^= 1) {
    for (unsigned i = 0, run = threadIdx.x; i < 2; ++i, run += 256) {
      *reinterpret_cast<uint4*>(near_a[buffer] + run / 4 * pitch + run % 4 * 8) = next[i][0];
      *reinterpret_cast<uint4*>(near_b[buffer] + run / b_runs * b_pitch + run % b_runs * 8) = next[i][1];
    }
    __syncthreads();
    if (k + 32 < n) fetch(k + 32);
#pragma unroll
    for (unsigned step = 0; step < 32; step += 16) {
      typename Api::template B<BByRows> right[2];
#pragma unroll
      for (unsigned j = 0; j < 2; ++j) {
        const unsigned own = column + 16 * j;
        load_matrix_sync(right[j], near_b[buffer] + (BByRows ? step * b_pitch + own : own * b_pitch + step),
                         b_pitch);
      }
#pragma unroll
      for (unsigned i = 0; i < 4; ++i) {
        typename Api::A left;
        load_matrix_sync(left, near_a[buffer] + (row + 16 * i) * pitch + step, pitch);
#pragma unroll
        for (unsigned j = 0; j < 2; ++j) mma_sync(sums[i][j], left, right[j], sums[i][j]);
      }
    }
  }
#pragma unroll
  for (unsigned i = 0; i < 8; ++i) {
    store_matrix_sync(c + (top + row + i / 2 * 16) * n + side + column + i % 2 * 16, sums[i / 2][i % 2], n,
                      Api::by_rows);
  }
}

using Kernel = void (*)(const __half*, const __half*, float*, unsigned);
using example::Buffer;

// Eighths, whose sums are exact in whatever order.
std::vector<__half> random_matrix(unsigned seed) {
  std::minstd_rand dice(seed);
  std::vector<__half> values(size * size);
  for (__half& value : values) value = __float2half(static_cast<float>(dice() % 17) / 8 - 1);
  return values;
}

bool compare(const char* name, Kernel ours, Kernel theirs, bool b_by_rows, unsigned tile, unsigned threads) {
  static const Buffer<__half> a(random_matrix(1)), b(random_matrix(2));
  const std::vector<float> blank(size * size, 1e9F);
  const Buffer<float> expected(blank), results[2] = {Buffer<float>(blank), Buffer<float>(blank)};
  cublasHandle_t handle = nullptr;
  const float one = 1, zero = 0;
  cublasCreate(&handle);
  cublasGemmEx(handle, b_by_rows ? CUBLAS_OP_N : CUBLAS_OP_T, CUBLAS_OP_N, size, size, size, &one, b.get(),
               CUDA_R_16F, size, a.get(), CUDA_R_16F, size, &zero, expected.get(), CUDA_R_32F, size,
               CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
  cudaEvent_t began, ended;
  cudaEventCreate(&began);
  cudaEventCreate(&ended);
  std::vector<float> times[2];
  for (unsigned run = 0; run < 2 * 31; ++run) {
    cudaEventRecord(began);
    example::start(run % 2 == 0 ? ours : theirs, dim3(size / tile, size / tile), threads, a.get(), b.get(),
                   results[run % 2].get(), size);
    cudaEventRecord(ended);
    example::wait();
    cudaEventElapsedTime(&times[run % 2].emplace_back(), began, ended);
  }
  cublasDestroy(handle);
  for (auto& own : times) std::sort(own.begin(), own.end());
  const bool agree = results[0].read() == expected.read() && results[1].read() == expected.read();
  const float ratio = times[0][15] / times[1][15];
#ifdef GPUKEEL_WMMA_SHARE
  const bool met = agree;
#else
  const bool met = agree && ratio <= 1.05F;
#endif
  std::printf("%-6s %s, B by %s: %s cuBLAS; %.3f ms against %.3f ms, %.3f times\n", met ? "met" : "MISSED",
              name, b_by_rows ? "rows" : "columns", agree ? "equals" : "DIFFERS FROM", times[0][15],
              times[1][15], ratio);
  return met;
}

int main() {
  bool met = compare("simple", simple<Ours, false>, simple<Theirs, false>, false, 64, 512);
  met &= compare("simple", simple<Ours, true>, simple<Theirs, true>, true, 64, 512);
  met &= compare("staged", staged<Ours, false>, staged<Theirs, false>, false, 128, 256);
  met &= compare("staged", staged<Ours, true>, staged<Theirs, true>, true, 128, 256);
  return met ? 0 : 1;
}
