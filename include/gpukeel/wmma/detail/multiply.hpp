// Adds A x B to a lane's sums, by vector or by matrix instructions.
#pragma once

#include <utility>

#include "plan.hpp"
#include "platform.hpp"

GPUKEEL_WMMA_DETAIL_BEGIN
namespace detail {

// Padding is zeroed here and not only by the load, as a kernel may have filled or changed it.
template <class KSpread, u32 Count, class T>
GPUKEEL_WMMA_DETAIL_DEVICE void take_along_k(T* to, const T* row, u32 from) {
  copy_by_words<Count>(to, row + from);
  if constexpr (KSpread::is_padded) {
    GPUKEEL_WMMA_DETAIL_UNROLL
    for (u32 i = 0; i < Count; ++i) {
      if (KSpread::first(lane()) + KSpread::step(from + i) >= KSpread::extent) set_zero(to[i]);
    }
  }
}

// What a dot instruction takes, or else one widened element.
template <class Plan, class T>
GPUKEEL_WMMA_DETAIL_DEVICE u32 word_at(const T* rows, std::size_t row, u32 k) {
  T parts[Plan::k_at_once];
  take_along_k<typename Plan::WholeK, Plan::k_at_once>(parts, rows + row * Plan::WholeK::count, k);
  if constexpr (Plan::k_at_once > 1) {
    return bits_at<u32>(parts);
  } else {
    const Sum<T> wide = widened(parts[0]);
    return bits_at<u32>(&wide);
  }
}

template <Number Format, std::size_t Apart, class S, u32... From>
GPUKEEL_WMMA_DETAIL_DEVICE void dot_with_each(S* sums, const SharedWord& a, u32 b,
                                              std::integer_sequence<u32, From...> /*sharers*/) {
  ((sums[From * Apart] = a.template dot<Format, From>(b, sums[From * Apart])), ...);
}

template <class PlanA, class PlanB, class T, class S>
GPUKEEL_WMMA_DETAIL_DEVICE void multiply_by_vectors(S* sums, const T* a, const T* b) {
  constexpr Number format = PlanA::k_at_once > 1 ? number_of<T> : number_of<S>;
  constexpr std::size_t columns = PlanB::AsB::Outer::count;
  GPUKEEL_WMMA_DETAIL_UNROLL
  for (u32 k = 0; k < PlanA::WholeK::count; k += PlanA::k_at_once) {
    u32 right[columns];
    GPUKEEL_WMMA_DETAIL_UNROLL
    for (std::size_t column = 0; column < columns; ++column) {
      right[column] = word_at<PlanB>(b + PlanB::b_at, column, k);
    }
    GPUKEEL_WMMA_DETAIL_UNROLL
    for (std::size_t row = 0; row < PlanA::AsA::Outer::count; ++row) {
      const SharedWord left(word_at<PlanA>(a + PlanA::a_at, row, k));
      GPUKEEL_WMMA_DETAIL_UNROLL
      for (std::size_t column = 0; column < columns; ++column) {
        dot_with_each<format, columns>(sums + row * sharers * columns + column, left, right[column],
                                       std::make_integer_sequence<u32, sharers>{});
      }
    }
  }
}

// The registers of one block, for one instruction.
template <class Plan, class T>
struct Slice {
  using Order = typename Plan::Main;
  static constexpr std::size_t rows = Plan::block / Order::Outer::groups;
  T x[rows * Plan::k_at_once];

  GPUKEEL_WMMA_DETAIL_DEVICE Slice(const T* operand, u32 block, u32 k) {
    GPUKEEL_WMMA_DETAIL_UNROLL
    for (std::size_t row = 0; row < rows; ++row) {
      take_along_k<typename Order::Inner, Plan::k_at_once>(
          x + row * Plan::k_at_once, operand + (block * rows + row) * Order::Inner::count, k);
    }
  }
};

template <class PlanA, class PlanB, class Outputs, class T, class S>
GPUKEEL_WMMA_DETAIL_DEVICE void multiply_by_blocks(S* sums, const T* a, const T* b) {
  constexpr u32 block = PlanA::block;
  constexpr u32 rows = block / Outputs::Outer::groups, columns = block / Outputs::Inner::groups;
  GPUKEEL_WMMA_DETAIL_UNROLL
  for (u32 k = 0; k < PlanA::Main::Inner::count; k += PlanA::k_at_once) {
    GPUKEEL_WMMA_DETAIL_UNROLL
    for (u32 down = 0; down < Outputs::Outer::extent / block; ++down) {
      GPUKEEL_WMMA_DETAIL_UNROLL
      for (u32 across = 0; across < Outputs::Inner::extent / block; ++across) {
        S* const corner = sums + (down * rows * Outputs::Inner::count + across * columns);
        S own[rows * columns];
        GPUKEEL_WMMA_DETAIL_UNROLL
        for (u32 i = 0; i < rows * columns; ++i) {
          own[i] = corner[i / columns * Outputs::Inner::count + i % columns];
        }
        Instruction<number_of<T>, block, PlanA::depth>::run(Slice<PlanA, T>(a, down, k).x,
                                                            Slice<PlanB, T>(b, across, k).x, own);
        GPUKEEL_WMMA_DETAIL_UNROLL
        for (u32 i = 0; i < rows * columns; ++i) {
          corner[i / columns * Outputs::Inner::count + i % columns] = own[i];
        }
      }
    }
  }
}

}  // namespace detail
GPUKEEL_WMMA_DETAIL_END
