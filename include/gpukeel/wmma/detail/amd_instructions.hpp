// AMD's matrix instructions: MFMA and WMMA.
#pragma once

#include "amd_lanes.hpp"

GPUKEEL_WMMA_DETAIL_BEGIN
namespace detail {

template <Number Format, u32 Block, u32 Depth>
struct Instruction;

#define GPUKEEL_WMMA_DETAIL_INSTRUCTION(format, block, depth, call, ...)                 \
  template <>                                                                            \
  struct Instruction<Number::format, block, depth> {                                     \
    template <class T, class S>                                                          \
    GPUKEEL_WMMA_DETAIL_DEVICE static void run(const T* left, const T* right, S* sums) { \
      const auto a = bits_at<__VA_ARGS__>(left), b = bits_at<__VA_ARGS__>(right);        \
      const auto c = bits_at<Vector<S, block * block / wave_size>>(sums);                \
      const auto d = __builtin_amdgcn_##call;                                            \
      __builtin_memcpy(sums, &d, sizeof d);                                              \
    }                                                                                    \
  };
// Each comes as 16x16, and as 32x32 with half the depth.
#define GPUKEEL_WMMA_DETAIL_MFMA(format, depth, small, large, ...)                                \
  GPUKEEL_WMMA_DETAIL_INSTRUCTION(format, 16, depth, mfma_##small(a, b, c, 0, 0, 0), __VA_ARGS__) \
  GPUKEEL_WMMA_DETAIL_INSTRUCTION(format, 32, depth / 2, mfma_##large(a, b, c, 0, 0, 0), __VA_ARGS__)

#if GPUKEEL_WMMA_DETAIL_SHARE == 0 && GPUKEEL_WMMA_DETAIL_LANES == 64
GPUKEEL_WMMA_DETAIL_MFMA(f32, 4, f32_16x16x4f32, f32_32x32x2f32, float)
GPUKEEL_WMMA_DETAIL_MFMA(f16, 16, f32_16x16x16f16, f32_32x32x8f16, Vector<_Float16, 4>)
#if GPUKEEL_WMMA_DETAIL_FAMILY == 908
GPUKEEL_WMMA_DETAIL_MFMA(bf16, 8, f32_16x16x8bf16, f32_32x32x4bf16, Vector<short, 2>)
#else
GPUKEEL_WMMA_DETAIL_MFMA(bf16, 16, f32_16x16x16bf16_1k, f32_32x32x8bf16_1k, Vector<short, 4>)
#endif
#if GPUKEEL_WMMA_DETAIL_FAMILY < 942
GPUKEEL_WMMA_DETAIL_MFMA(i8, 16, i32_16x16x16i8, i32_32x32x8i8, int)
#else
GPUKEEL_WMMA_DETAIL_MFMA(i8, 32, i32_16x16x32_i8, i32_32x32x16_i8, std::int64_t)
#endif
#if GPUKEEL_WMMA_DETAIL_FAMILY == 950
GPUKEEL_WMMA_DETAIL_MFMA(f16, 32, f32_16x16x32_f16, f32_32x32x16_f16, Vector<_Float16, 8>)
GPUKEEL_WMMA_DETAIL_MFMA(bf16, 32, f32_16x16x32_bf16, f32_32x32x16_bf16, Vector<__bf16, 8>)
GPUKEEL_WMMA_DETAIL_MFMA(i8, 64, i32_16x16x64_i8, i32_32x32x32_i8, Vector<int, 4>)
#endif

#elif GPUKEEL_WMMA_DETAIL_FAMILY == 1100
GPUKEEL_WMMA_DETAIL_INSTRUCTION(f16, 16, 16, wmma_f32_16x16x16_f16_w32(a, b, c), Vector<_Float16, 16>)
GPUKEEL_WMMA_DETAIL_INSTRUCTION(bf16, 16, 16, wmma_f32_16x16x16_bf16_w32(a, b, c), Vector<short, 16>)
GPUKEEL_WMMA_DETAIL_INSTRUCTION(i8, 16, 16, wmma_i32_16x16x16_iu8_w32(true, a, true, b, c, false),
                                Vector<int, 4>)

#elif GPUKEEL_WMMA_DETAIL_FAMILY == 1201
GPUKEEL_WMMA_DETAIL_INSTRUCTION(f16, 16, 16, wmma_f32_16x16x16_f16_w32_gfx12(a, b, c), Vector<_Float16, 8>)
GPUKEEL_WMMA_DETAIL_INSTRUCTION(bf16, 16, 16, wmma_f32_16x16x16_bf16_w32_gfx12(a, b, c), Vector<short, 8>)
GPUKEEL_WMMA_DETAIL_INSTRUCTION(i8, 16, 16, wmma_i32_16x16x16_iu8_w32_gfx12(true, a, true, b, c, false),
                                Vector<int, 2>)
#endif

#undef GPUKEEL_WMMA_DETAIL_MFMA
#undef GPUKEEL_WMMA_DETAIL_INSTRUCTION

}  // namespace detail
GPUKEEL_WMMA_DETAIL_END
