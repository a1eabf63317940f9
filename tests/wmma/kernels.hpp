// Kernels that use every call of the header. They have one signature, so that one driver checks them all.
#pragma once

#include <tuple>

#include <gpukeel/wmma/keywords.hpp>
#include <gpukeel/wmma/wmma.hpp>

#if defined(HIP_INCLUDE_HIP_HIP_RUNTIME_H)
#include <hip/hip_fp16.h>
#elif defined(__HIP__) || !defined(__CUDACC__)
struct __half {
  unsigned short bits;
};
#endif

namespace cases {

using namespace gpukeel::wmma;
using u32 = std::uint32_t;
using f16 = float16_t;
using bf16 = bfloat16_t;
using i8 = std::int8_t;
using i32 = std::int32_t;

// One matrix for each wave, `apart` elements from one to the next.
struct Memory {
  void* start;
  u32 ldm, apart;
  layout_t layout;

  template <class T>
  __device__ T* own() const {
    return static_cast<T*>(start) + std::size_t{threadIdx.x / wave_size} * apart;
  }
};

using Kernel = void (*)(Memory a, Memory b, Memory c, Memory d);

// d = a x b + c, with layouts chosen at run time.
template <class In, class Out, u32 M, u32 N, u32 K>
__global__ void __launch_bounds__(128) product(Memory a, Memory b, Memory c, Memory d) {
  fragment<matrix_a, M, N, K, In> left;
  fragment<matrix_b, M, N, K, In> right;
  fragment<accumulator, M, N, K, Out> sum;
  load_matrix_sync(left, a.own<In>(), a.ldm, a.layout);
  load_matrix_sync(right, b.own<In>(), b.ldm, b.layout);
  load_matrix_sync(sum, c.own<Out>(), c.ldm, c.layout);
  mma_sync(sum, left, right, sum);
  store_matrix_sync(d.own<Out>(), sum, d.ldm, d.layout);
}

// The same with fixed layouts, by way of LDS, and as transpose(transpose(b) x transpose(a) + transpose(c)).
template <class In, class Out, u32 M, u32 N, u32 K, class Layout>
__global__ void __launch_bounds__(128) turned_product(Memory a, Memory b, Memory c, Memory d) {
  constexpr u32 pitch = 48;
  alignas(16) __shared__ In staged[2][2][32 * pitch];
  auto& own = staged[threadIdx.x / wave_size];
  fragment<matrix_a, M, N, K, In, row_major> left;
  fragment<matrix_b, M, N, K, In, col_major> right;
  load_matrix_sync(left, a.own<In>(), a.ldm);
  load_matrix_sync(right, b.own<In>(), b.ldm);
  store_matrix_sync(own[0], apply_data_layout<Layout>(left), pitch);
  store_matrix_sync(own[1], applyDataLayout<Layout>(right), pitch);

  apply_data_layout_t<decltype(left), Layout> left_again;
  ApplyDataLayout_t<decltype(right), Layout> right_again;
  fragment<accumulator, M, N, K, Out, row_major> sum;
  fragment<accumulator, N, M, K, Out> turned;
  load_matrix_sync(left_again, own[0], pitch);
  load_matrix_sync(right_again, own[1], pitch);
  load_matrix_sync(sum, c.own<Out>(), c.ldm);
  mma_sync(turned, apply_transpose(right_again), applyTranspose(left_again), apply_transpose(sum));
  store_matrix_sync(d.own<Out>(), apply_transpose(turned), d.ldm, d.layout);
}

// d = (a + 3) x fives + c, where c passes through each type of accumulator, element by element.
template <u32 M, u32 K>
__global__ void __launch_bounds__(128) by_elements(Memory a, Memory /*b*/, Memory c, Memory d) {
  fragment<matrix_a, M, M, K, f16, row_major> left;
  fragment<matrix_b, M, M, K, f16, col_major> right;
  fragment<accumulator, M, M, K, i8> bytes;
  fragment<accumulator, M, M, 4, bf16> brains;
  fragment<accumulator, M, M, K, f16> halves;
  fragment<accumulator, M, M, K, float> sum;
  fragment<accumulator, M, M, 64, i32> whole;
  load_matrix_sync(left, a.own<f16>(), a.ldm);
  for (u32 i = 0; i < decltype(left)::num_elements; ++i) {
    left[i] = static_cast<f16>(static_cast<float>(left[i]) + 3);
  }
  fill_fragment(right, 5);
  load_matrix_sync(bytes, c.own<i8>(), c.ldm, c.layout);
  for (u32 i = 0; i < bytes.size(); ++i) {
    brains.x[i] = static_cast<float>(bytes.x[i]);
    halves.x[i] = static_cast<f16>(static_cast<float>(brains.x[i]));
  }
  mma_sync(sum, left, right, halves);
  for (u32 i = 0; i < whole.size(); ++i) (*whole)[i] = static_cast<i32>(sum.x[i]);
  store_matrix_sync(d.own<i32>(), whole, d.ldm, d.layout);
}

// Copies a to d. `Waves` of 0 is a count at run time. Waves from c.ldm on do nothing.
template <class T, u32 M, u32 K, u32 Waves>
__global__ void __launch_bounds__(256) copy_1x(Memory a, Memory /*b*/, Memory c, Memory d) {
  fragment<matrix_a, M, 16, K, T, row_major> part;
  const u32 wave = threadIdx.x / wave_size * blockDim.y + threadIdx.y,
            waves = blockDim.x / wave_size * blockDim.y;
  if (wave >= c.ldm) return;
  if constexpr (Waves == 0) {
    load_matrix_coop_sync(part, static_cast<T*>(a.start), a.ldm, wave, waves);
  } else {
    load_matrix_coop_sync<Waves>(part, static_cast<T*>(a.start), a.ldm, wave);
  }
  // A type that is spelled out, and the overload that finds its own turn.
  const fragment<matrix_b, 16, M, K, T, row_major> turned =
      applyDataLayout<row_major, 4>(applyTranspose(part));
  if constexpr (Waves == 2) {
    store_matrix_coop_sync<Waves>(static_cast<T*>(d.start), turned, d.ldm, wave);
  } else if constexpr (Waves == 3) {
    store_matrix_coop_sync(static_cast<T*>(d.start), turned, d.ldm, wave, waves, 1);
  } else {
    store_matrix_coop_sync(static_cast<T*>(d.start), turned, d.ldm);
  }
}

// A kernel's name may not depend on the size of a wave, which the host's pass does not know.
enum class Sharing { by_rows, by_columns, row_slice, column_slice, third_wave };
using Schedulers = std::tuple<fragment_scheduler::coop_row_major_2d<2 * wave_size, 2>,
                              fragment_scheduler::coop_col_major_2d<2 * wave_size, 2>,
                              fragment_scheduler::coop_row_slice_2d<2 * wave_size, 2>,
                              fragment_scheduler::coop_col_slice_2d<2 * wave_size, 2>,
                              fragment_scheduler::single<2 * wave_size, 2, 2>>;

// Copies a to d in a workgroup of 2x2 waves. Those whose bit in c.ldm is clear do nothing.
template <class Use, class T, Sharing How>
__global__ void __launch_bounds__(256) copy_2x(Memory a, Memory /*b*/, Memory c, Memory d) {
  if ((c.ldm >> (threadIdx.x / wave_size * 2 + threadIdx.y) & 1) == 0) return;
  fragment<Use, 64, 64, 64, T, void, std::tuple_element_t<static_cast<std::size_t>(How), Schedulers>> part;
  load_matrix_sync(part, static_cast<T*>(a.start), a.ldm, a.layout);
  store_matrix_sync(static_cast<T*>(d.start), part, d.ldm, d.layout);
}

}  // namespace cases
