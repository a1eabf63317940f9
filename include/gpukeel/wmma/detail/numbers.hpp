// Which format a type has, and conversions that need only that.
#pragma once

#include "../types.hpp"

GPUKEEL_WMMA_DETAIL_BEGIN
namespace detail {

enum class Number : u32 { none, f16, bf16, i8, f32, i32 };

template <class T, class... Others>
inline constexpr bool is_one_of = std::disjunction_v<std::is_same<T, Others>...>;

#if defined(__BFLT16_MAX__) || (defined(__HIP__) && __clang_major__ >= 17)
using CompilersBfloat = __bf16;
#else
using CompilersBfloat = bfloat16_t;
#endif

template <class T>
#if defined(__CUDACC__) && !defined(__HIP__)
inline constexpr bool is_vendors_bfloat = std::is_same_v<T, __nv_bfloat16>;
#else
inline constexpr bool is_vendors_bfloat = is_one_of<T, hip_bfloat16, __hip_bfloat16>;
#endif

template <class T>
inline constexpr Number number_of =
    is_one_of<T, float16_t, __half>                                     ? Number::f16
    : is_one_of<T, bfloat16_t, CompilersBfloat> || is_vendors_bfloat<T> ? Number::bf16
    : std::is_same_v<T, std::int8_t>                                    ? Number::i8
    : std::is_same_v<T, float>                                          ? Number::f32
    : std::is_same_v<T, std::int32_t>                                   ? Number::i32
                                                                        : Number::none;

// What products are summed in.
template <class T>
using Sum = std::conditional_t<std::is_integral_v<T>, std::int32_t, float>;

template <class To>
GPUKEEL_WMMA_DETAIL_DEVICE To bits_at(const void* from) {
  To to;
  __builtin_memcpy(static_cast<void*>(&to), from, sizeof to);
  return to;
}

// The compiler then keeps small elements packed across branches and loops, and not in a register each.
template <u32 Count, class T>
GPUKEEL_WMMA_DETAIL_DEVICE void copy_by_words(T* to, const T* from) {
#if defined(__HIP_DEVICE_COMPILE__)
  if constexpr (sizeof(T) < 4 && Count * sizeof(T) % 4 == 0) {
    struct __attribute__((packed, may_alias)) Word {
      u32 bits;
    };
    GPUKEEL_WMMA_DETAIL_UNROLL
    for (u32 i = 0; i < Count * sizeof(T) / 4; ++i) {
      reinterpret_cast<Word*>(to)[i].bits = reinterpret_cast<const Word*>(from)[i].bits;
    }
    return;
  }
#endif
  // nvcc does best with this, and would take a memcpy apart into bytes.
  GPUKEEL_WMMA_DETAIL_UNROLL
  for (u32 i = 0; i < Count; ++i) to[i] = from[i];
}

template <class T>
GPUKEEL_WMMA_DETAIL_DEVICE void set_zero(T& value) {
  __builtin_memset(static_cast<void*>(&value), 0, sizeof value);
}

template <class T>
GPUKEEL_WMMA_DETAIL_DEVICE Sum<T> widened(const T& value) {
  if constexpr (number_of<T> == Number::bf16) {
    return bits_at<bfloat16_t>(&value);
  } else if constexpr (number_of<T> == Number::f16) {
#if defined(__CUDACC__) && !defined(__HIP__)
    return __half2float(value);
#else
    return static_cast<float>(bits_at<float16_t>(&value));
#endif
  } else {
    return static_cast<Sum<T>>(value);
  }
}

template <class T>
GPUKEEL_WMMA_DETAIL_DEVICE T narrowed(Sum<T> value) {
  if constexpr (number_of<T> == Number::bf16) {
    const bfloat16_t narrow(value);
    return bits_at<T>(&narrow);
  } else if constexpr (number_of<T> == Number::f16) {
#if defined(__CUDACC__) && !defined(__HIP__)
    return __float2half(value);
#else
    const auto narrow = static_cast<float16_t>(value);
    return bits_at<T>(&narrow);
#endif
  } else {
    return static_cast<T>(value);
  }
}

}  // namespace detail
GPUKEEL_WMMA_DETAIL_END
