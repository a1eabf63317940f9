// Checks a fragment's arguments. A wrong one is reported once, and a right one takes its place so that no
// further errors follow.
#pragma once

#include "plan.hpp"

GPUKEEL_WMMA_DETAIL_BEGIN
namespace detail {

GPUKEEL_WMMA_DETAIL_BOTH constexpr bool is_side(u32 side) {
  return side % 16 == 0 && side > 0 && side <= 512;
}
GPUKEEL_WMMA_DETAIL_BOTH constexpr bool is_depth(u32 k) { return (k & (k - 1)) == 0 && k > 0 && k <= 256; }

template <u32 M, u32 N, u32 K>
GPUKEEL_WMMA_DETAIL_BOTH void check_shape() {
  static_assert(is_side(M) && is_side(N) && is_depth(K),
                "gpukeel/wmma: unsupported shape; M and N must be multiples of 16 up to 512, and K a power "
                "of two up to 256");
}

template <class T>
GPUKEEL_WMMA_DETAIL_BOTH void check_type() {
  static_assert(number_of<T> != Number::none,
                "gpukeel/wmma: unsupported type; fragments hold f16, bf16, float, int8_t or int32_t");
}

template <class Use, class Layout>
GPUKEEL_WMMA_DETAIL_BOTH void check_tags() {
  static_assert(
      is_one_of<Use, matrix_a, matrix_b, accumulator> && is_one_of<Layout, row_major, col_major, void>,
      "gpukeel/wmma: a fragment is matrix_a, matrix_b or accumulator, and its layout row_major, col_major or "
      "void");
}

// Naming a function has it compiled. A failed assertion in a class would instead spoil every use of that
// class.
template <void (*... Checks)()>
struct Checked {};

template <class Use, u32 M, u32 N, u32 K, class T>
struct Description {
  static constexpr bool is_valid = is_side(M) && is_side(N) && is_depth(K) && number_of<T> != Number::none;
  static constexpr u32 m = is_valid ? M : 16, n = is_valid ? N : 16, k = is_valid ? K : 16;
  using Plan = std::conditional_t<std::is_same_v<Use, accumulator>, AccumulatorPlan<m, n>,
                                  OperandPlan<std::is_same_v<Use, matrix_a> ? m : n, k, block_size(m, n),
                                              std::conditional_t<is_valid, T, float>>>;

  template <u32 Waves>
  static constexpr u32 count =
      Waves == 1 ? most(Plan::count, Plan::Moving::count)
                 : divided_up(Plan::Moving::Outer::count, Waves) * Plan::Moving::Inner::count;
};

GPUKEEL_WMMA_DETAIL_BOTH constexpr bool can_accumulate(Number input, Number output) {
  if (input == Number::i8) return output == Number::i32;
  return input != Number::i32 && (output == Number::f32 || output == input);
}

}  // namespace detail
GPUKEEL_WMMA_DETAIL_END
