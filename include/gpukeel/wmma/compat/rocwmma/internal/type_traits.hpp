// rocWMMA's names for types, and its small helpers.
#pragma once

#include <limits>

#include "../rocwmma.hpp"

namespace rocwmma {

using std::int16_t;
using std::int32_t;
using std::int64_t;
using std::int8_t;
using std::uint16_t;
using std::uint32_t;
using std::uint64_t;
using std::uint8_t;
using float64_t = double;
using hfloat16_t = __half;
#ifdef GPUKEEL_WMMA_DETAIL_HAS_HIP_HEADERS
using bfloat16_t = hip_bfloat16;
#endif

using std::conditional_t;
using std::enable_if_t;
using std::is_same;
using std::is_same_v;
using std::numeric_limits;

template <class A, class B>
GPUKEEL_WMMA_DETAIL_BOTH constexpr auto ceil_div(A numerator, B divisor) {
  return (numerator + divisor - 1) / divisor;
}
template <class A, class B>
GPUKEEL_WMMA_DETAIL_BOTH constexpr auto ceilDiv(A numerator, B divisor) {
  return ceil_div(numerator, divisor);
}

template <std::uint32_t Value>
struct Log2 : std::integral_constant<std::uint32_t, 31 - __builtin_clz(Value)> {};

// The 16-bit types have no conversions among themselves.
template <class To, class From>
GPUKEEL_WMMA_DETAIL_BOTH To convert(const From& value) {
  using Between = std::conditional_t<std::is_class_v<From> || std::is_class_v<To>, float, From>;
  return static_cast<To>(static_cast<Between>(value));
}

}  // namespace rocwmma

// Programs rely on these, which a standard library has only from C++23 on.
#if !defined(__STDCPP_FLOAT16_T__) && (defined(__HIP__) || (!defined(__CUDACC__) && defined(__x86_64__)))
template <>
struct std::numeric_limits<_Float16> : std::numeric_limits<float> {
  static constexpr bool is_iec559 = false;
  static constexpr int digits = 11, digits10 = 3, max_digits10 = 5;
  static constexpr int min_exponent = -13, min_exponent10 = -4, max_exponent = 16, max_exponent10 = 4;

  static constexpr _Float16 min() noexcept { return static_cast<_Float16>(0x1p-14F); }
  static constexpr _Float16 max() noexcept { return static_cast<_Float16>(65504.0F); }
  static constexpr _Float16 lowest() noexcept { return static_cast<_Float16>(-65504.0F); }
  static constexpr _Float16 epsilon() noexcept { return static_cast<_Float16>(0x1p-10F); }
  static constexpr _Float16 round_error() noexcept { return static_cast<_Float16>(0.5F); }
  static constexpr _Float16 denorm_min() noexcept { return static_cast<_Float16>(0x1p-24F); }
  static constexpr _Float16 infinity() noexcept {
    return __builtin_bit_cast(_Float16, std::uint16_t{0x7c00});
  }
  static constexpr _Float16 quiet_NaN() noexcept {
    return __builtin_bit_cast(_Float16, std::uint16_t{0x7e00});
  }
  static constexpr _Float16 signaling_NaN() noexcept {
    return __builtin_bit_cast(_Float16, std::uint16_t{0x7d00});
  }
};
#endif
