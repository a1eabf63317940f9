// Where each back end keeps the elements of a fragment.
#pragma once

#include "numbers.hpp"
#include "spread.hpp"

GPUKEEL_WMMA_DETAIL_BEGIN
namespace detail {

inline constexpr bool is_cdna = has_matrix_instructions && wave_size == 64;

// A fragment is a grid of square blocks.
GPUKEEL_WMMA_DETAIL_BOTH constexpr u32 block_size(u32 m, u32 n) {
  return is_cdna && m % 32 == 0 && n % 32 == 0 ? 32 : 16;
}

// The k of the best matrix instruction for a fragment of depth `k`, or 0 if there is none.
GPUKEEL_WMMA_DETAIL_BOTH constexpr u32 instruction_depth(Number number, u32 block, u32 k) {
  if (!has_matrix_instructions || number == Number::i32) return 0;
  if (!is_cdna) return number == Number::f32 ? 0 : is_nvidia && number == Number::i8 && k >= 32 ? 32 : 16;
  const u32 word = wave_size / block * (number == Number::f32 ? 1 : number == Number::i8 ? 4 : 2);
  const bool has_one_word = number == Number::f32 || (number == Number::bf16 && family == Family::gfx908) ||
                            (number == Number::i8 && family < Family::gfx942);
  return has_one_word ? word : family == Family::gfx950 && k >= 4 * word ? 4 * word : 2 * word;
}

template <u32 M, u32 N>
GPUKEEL_WMMA_DETAIL_BOTH constexpr auto accumulator_view() {
  constexpr u32 block = block_size(M, N);
  if constexpr (!has_matrix_instructions && sharers == 1) {
    return View<Spread<M, 1, wave_size / 8, 8>, Spread<N, 1, 8, 1>>{};
  } else if constexpr (!has_matrix_instructions) {
    return View<Spread<M, sharers, 2, 16>, Spread<N, 1, 16, 1>>{};
  } else if constexpr (is_cdna) {
    return View<Spread<M, 4, 64 / block, block>, Spread<N, 1, block, 1>>{};
  } else if constexpr (is_nvidia) {
    return View<Spread<M, 1, 8, 4>, Spread<N, 2, 4, 1>>{};
  } else {
    return View<Spread<M, family == Family::gfx1100 ? 1 : 8, 2, 16>, Spread<N, 1, 16, 1>>{};
  }
}

// It does not depend on the type.
template <u32 M, u32 N>
struct AccumulatorPlan {
  using Main = decltype(accumulator_view<M, N>());
  using Moving = typename Compact<M, N, 4>::type;
  static constexpr u32 count = Main::count;
  static constexpr bool has_copies = false;
};

// For a matrix instruction. Any order of k serves if A and B share it, so AMD's lanes take the longest runs.
template <u32 Rows, u32 K, u32 Block, u32 Depth, u32 Bytes>
struct NativePlan {
  static constexpr u32 block = Block, depth = Depth;
  static constexpr u32 k_groups = is_nvidia ? 4 : family == Family::gfx1100 ? 1 : wave_size / Block;
  static constexpr u32 k_at_once = Depth / k_groups;
  static constexpr u32 k_run = least(most(K, Depth) / k_groups, 16 / Bytes);
  using Main =
      std::conditional_t<is_nvidia, View<Spread<Rows, 1, 8, 4>, Spread<K, 4 / Bytes, 4, 1, k_at_once>>,
                         View<Spread<Rows, 1, Block, 1>, Spread<K, k_run, k_groups, Block, k_at_once>>>;
  using Moving = typename Compact<Rows, K, Bytes>::type;
  static constexpr u32 count = Main::count;
  static constexpr bool has_copies = false;
};

// For vector instructions. A lane holds whole rows of A and whole columns of B, those of its own outputs, so
// a product needs no shuffle. The operand holds both sets, after a compact copy for stores. That makes
// transposing free, and the compiler drops the loads and registers of the copies that a kernel does not use.
template <u32 Rows, u32 K, class T>
struct VectorPlan {
  static constexpr u32 bytes = sizeof(T);
  static constexpr u32 k_at_once =
      has_dots && (number_of<T> == Number::f16 || number_of<T> == Number::i8) ? 4 / bytes : 1;
  using Outputs = decltype(accumulator_view<Rows, Rows>());
  using WholeK = Spread<K, least(most(K, k_at_once), 16 / bytes), 1, 1>;
  using AsA =
      View<std::conditional_t<sharers == 1, typename Outputs::Outer, Dealt<typename Outputs::Outer, sharers>>,
           WholeK>;
  using AsB = View<typename Outputs::Inner, WholeK>;
  using Moving = typename Compact<Rows, K, bytes>::type;
  using Main = Moving;
  static constexpr u32 a_at = Main::count, b_at = a_at + AsA::count, count = b_at + AsB::count;
  static constexpr bool has_copies = true;
};

template <u32 Rows, u32 K, u32 Block, class T, u32 Depth = instruction_depth(number_of<T>, Block, K)>
using OperandPlan =
    std::conditional_t<Depth == 0, VectorPlan<Rows, K, T>, NativePlan<Rows, K, Block, Depth, u32{sizeof(T)}>>;

}  // namespace detail
GPUKEEL_WMMA_DETAIL_END
