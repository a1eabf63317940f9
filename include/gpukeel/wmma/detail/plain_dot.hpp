// The product of two words in plain arithmetic.
#pragma once

#include "numbers.hpp"

GPUKEEL_WMMA_DETAIL_BEGIN
namespace detail {

// A word holds two f16, four i8, one f32 or one i32.
template <Number Format, class S>
GPUKEEL_WMMA_DETAIL_DEVICE S plain_dot(u32 a, u32 b, S sum) {
  if constexpr (Format == Number::f32) {
    return __builtin_fmaf(bits_at<float>(&a), bits_at<float>(&b), sum);
  } else if constexpr (Format == Number::i32) {
    return static_cast<S>(a * b + static_cast<u32>(sum));  // Unsigned, to wrap as the hardware does.
  } else {
    using Part = std::conditional_t<Format == Number::f16, float16_t, std::int8_t>;
    constexpr Number wide = number_of<S>;
    GPUKEEL_WMMA_DETAIL_UNROLL
    for (u32 shift = 0; shift < 32; shift += 8 * u32{sizeof(Part)}) {
      const u32 parts[] = {a >> shift, b >> shift};
      const S values[] = {widened(bits_at<Part>(parts)), widened(bits_at<Part>(parts + 1))};
      sum = plain_dot<wide>(bits_at<u32>(values), bits_at<u32>(values + 1), sum);
    }
    return sum;
  }
}

}  // namespace detail
GPUKEEL_WMMA_DETAIL_END
