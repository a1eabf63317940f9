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
#else
using gpukeel::wmma::bfloat16_t;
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

// Programs rely on rocWMMA for these. A standard library has the first only from C++23 on.
#if !defined(__STDCPP_FLOAT16_T__) && (defined(__HIP__) || (!defined(__CUDACC__) && defined(__x86_64__)))
template <>
struct std::numeric_limits<_Float16> : gpukeel::wmma_detail::limits_of_16_bits<_Float16, false> {};
#endif
#if defined(GPUKEEL_WMMA_DETAIL_HAS_HIP_HEADERS) || (defined(__CUDACC__) && !defined(__HIP__))
template <>
struct std::numeric_limits<__half> : gpukeel::wmma_detail::limits_of_16_bits<__half, false> {};
#endif
#ifdef GPUKEEL_WMMA_DETAIL_HAS_HIP_HEADERS
template <>
struct std::numeric_limits<hip_bfloat16> : gpukeel::wmma_detail::limits_of_16_bits<hip_bfloat16, true> {};
#endif
