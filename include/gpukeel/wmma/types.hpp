// The tags and number types of fragments.
#pragma once

#include <cstdint>
#include <type_traits>

#include "detail/limits.hpp"

#if defined(__CUDACC__) && !defined(__HIP__)
#include <cuda_fp16.h>
#endif

// The vendors' 16-bit types are handled by their bits, so their headers are not needed.
struct __half;
// Ported programs make the other vendor's name an alias, so that is not declared.
#if defined(__CUDACC__) && !defined(__HIP__)
struct __nv_bfloat16;
#else
struct __hip_bfloat16;
struct hip_bfloat16;
#endif

namespace gpukeel::wmma {

struct matrix_a {};
struct matrix_b {};
struct accumulator {};
struct row_major {};
struct col_major {};
enum layout_t : std::uint32_t { mem_row_major, mem_col_major };

#if defined(__CUDACC__) && !defined(__HIP__)
using float16_t = __half;
#elif defined(__aarch64__) && !defined(__clang__) && __GNUC__ < 13
using float16_t = __fp16;
#else
using float16_t = _Float16;
#endif
using float32_t = float;

// The upper half of a float. Arithmetic is done in float.
struct bfloat16_t {
  std::uint16_t bits;

  bfloat16_t() = default;
  // To the nearest, and ties to even.
  GPUKEEL_WMMA_DETAIL_BOTH bfloat16_t(float value) {
    std::uint32_t word = 0;
    __builtin_memcpy(&word, &value, 4);
    const bool is_nan = (word & 0x7fffffffU) > 0x7f800000U;
    const std::uint32_t quiet = word | 0x400000U, rounded = word + 0x7fffU + (word >> 16 & 1U);
    bits = static_cast<std::uint16_t>((is_nan ? quiet : rounded) >> 16);
  }
  GPUKEEL_WMMA_DETAIL_BOTH operator float() const {
    const std::uint32_t word = std::uint32_t{bits} << 16;
    float value = 0;
    __builtin_memcpy(&value, &word, 4);
    return value;
  }

  GPUKEEL_WMMA_DETAIL_BOTH bfloat16_t& operator+=(float other) { return *this = *this + other; }
  GPUKEEL_WMMA_DETAIL_BOTH bfloat16_t& operator-=(float other) { return *this = *this - other; }
  GPUKEEL_WMMA_DETAIL_BOTH bfloat16_t& operator*=(float other) { return *this = *this * other; }
  GPUKEEL_WMMA_DETAIL_BOTH bfloat16_t& operator/=(float other) { return *this = *this / other; }
};

}  // namespace gpukeel::wmma

template <>
struct std::numeric_limits<gpukeel::wmma::bfloat16_t>
    : gpukeel::wmma_detail::limits_of_16_bits<gpukeel::wmma::bfloat16_t, true> {};
