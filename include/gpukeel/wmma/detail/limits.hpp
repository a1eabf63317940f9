// std::numeric_limits for the 16-bit types. Without it, lowest() and the rest would quietly be 0.
#pragma once

#include <limits>

#include "target.hpp"

namespace gpukeel::wmma_detail {

template <class T, bool IsBfloat>
struct limits_of_16_bits : std::numeric_limits<float> {
  static constexpr bool is_iec559 = false;
  static constexpr int digits = IsBfloat ? 8 : 11, digits10 = IsBfloat ? 2 : 3,
                       max_digits10 = IsBfloat ? 4 : 5;
  static constexpr int min_exponent = IsBfloat ? -125 : -13, min_exponent10 = IsBfloat ? -37 : -4;
  static constexpr int max_exponent = IsBfloat ? 128 : 16, max_exponent10 = IsBfloat ? 38 : 4;

  GPUKEEL_WMMA_DETAIL_BOTH static constexpr T min() noexcept { return of(0x0080, 0x0400); }
  GPUKEEL_WMMA_DETAIL_BOTH static constexpr T max() noexcept { return of(0x7f7f, 0x7bff); }
  GPUKEEL_WMMA_DETAIL_BOTH static constexpr T lowest() noexcept { return of(0xff7f, 0xfbff); }
  GPUKEEL_WMMA_DETAIL_BOTH static constexpr T epsilon() noexcept { return of(0x3c00, 0x1400); }
  GPUKEEL_WMMA_DETAIL_BOTH static constexpr T round_error() noexcept { return of(0x3f00, 0x3800); }
  GPUKEEL_WMMA_DETAIL_BOTH static constexpr T denorm_min() noexcept { return of(1, 1); }
  GPUKEEL_WMMA_DETAIL_BOTH static constexpr T infinity() noexcept { return of(0x7f80, 0x7c00); }
  GPUKEEL_WMMA_DETAIL_BOTH static constexpr T quiet_NaN() noexcept { return of(0x7fc0, 0x7e00); }
  GPUKEEL_WMMA_DETAIL_BOTH static constexpr T signaling_NaN() noexcept { return of(0x7fa0, 0x7d00); }

 private:
  GPUKEEL_WMMA_DETAIL_BOTH static constexpr T of(std::uint16_t as_bfloat, std::uint16_t as_half) {
    const std::uint16_t bits = IsBfloat ? as_bfloat : as_half;
#if defined(__CUDACC__) && !defined(__HIP__)
    T value{};
    __builtin_memcpy(static_cast<void*>(&value), &bits, sizeof bits);
    return value;
#else
    return __builtin_bit_cast(T, bits);
#endif
  }
};

}  // namespace gpukeel::wmma_detail
