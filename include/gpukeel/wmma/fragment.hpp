// Fragments, and the calls that fill, load, multiply and store them. All lanes of a wave make each call
// together.
#pragma once

#include "detail/description.hpp"
#include "detail/multiply.hpp"
#include "detail/transfer.hpp"
#include "schedulers.hpp"

GPUKEEL_WMMA_DETAIL_BEGIN

// One lane's part of A (M x K), B (K x N) or an accumulator (M x N). Which elements it has is not promised,
// and an operand may hold one several times. Accumulators of one M and N have the same order, whatever their
// types.
template <class Use, std::uint32_t M, std::uint32_t N, std::uint32_t K, class T, class Layout = void,
          class Scheduler = fragment_scheduler::default_schedule>
struct fragment {
  using element_type = T;
  static constexpr std::uint32_t num_elements =
      detail::Description<Use, M, N, K, T>::template count<Scheduler::waves>;

  T x[num_elements];

  GPUKEEL_WMMA_DETAIL_BOTH T& operator[](std::uint32_t index) { return x[index]; }
  GPUKEEL_WMMA_DETAIL_BOTH const T& operator[](std::uint32_t index) const { return x[index]; }
  GPUKEEL_WMMA_DETAIL_BOTH auto& operator*() { return x; }
  GPUKEEL_WMMA_DETAIL_BOTH const auto& operator*() const { return x; }

  GPUKEEL_WMMA_DETAIL_BOTH static constexpr std::uint32_t size() { return num_elements; }
  GPUKEEL_WMMA_DETAIL_BOTH static constexpr std::uint32_t height() {
    return std::is_same_v<Use, matrix_b> ? K : M;
  }
  GPUKEEL_WMMA_DETAIL_BOTH static constexpr std::uint32_t width() {
    return std::is_same_v<Use, matrix_a> ? K : N;
  }
  GPUKEEL_WMMA_DETAIL_BOTH static constexpr std::uint32_t blockDim() {
    return std::is_same_v<Use, matrix_a> ? M : N;
  }
  GPUKEEL_WMMA_DETAIL_BOTH static constexpr std::uint32_t kDim() {
    return std::is_same_v<Use, accumulator> ? M : K;
  }

 private:
  using Checks = detail::Checked<&detail::check_shape<M, N, K>, &detail::check_type<T>,
                                 &detail::check_tags<Use, Layout>>;
  static_assert(std::is_empty_v<Checks>);
};

#define GPUKEEL_WMMA_DETAIL_PARAMETERS \
  class Use, std::uint32_t M, std::uint32_t N, std::uint32_t K, class T, class Layout, class Scheduler
#define GPUKEEL_WMMA_DETAIL_FRAGMENT fragment<Use, M, N, K, T, Layout, Scheduler>

namespace detail {

// The layout is `InMemory`, whatever the fragment's own.
template <class InMemory, GPUKEEL_WMMA_DETAIL_PARAMETERS, u32 Waves>
GPUKEEL_WMMA_DETAIL_DEVICE void load_as(GPUKEEL_WMMA_DETAIL_FRAGMENT& to, const T* memory, u32 ldm,
                                        Turn<Waves> turn) {
  static_assert(
      !std::is_void_v<InMemory>,
      "gpukeel/wmma: this fragment has no layout; give it one, or pass mem_row_major or mem_col_major");
  if (Scheduler::takes_part()) {
    load<typename Description<Use, M, N, K, T>::Plan, Use, InMemory>(to.x, memory, ldm, turn);
  }
}

template <class InMemory, GPUKEEL_WMMA_DETAIL_PARAMETERS, u32 Waves>
GPUKEEL_WMMA_DETAIL_DEVICE void store_as(T* memory, const GPUKEEL_WMMA_DETAIL_FRAGMENT& from, u32 ldm,
                                         Turn<Waves> turn) {
  static_assert(
      !std::is_void_v<InMemory>,
      "gpukeel/wmma: this fragment has no layout; give it one, or pass mem_row_major or mem_col_major");
  if (Scheduler::takes_part()) {
    store<typename Description<Use, M, N, K, T>::Plan, Use, InMemory>(memory, from.x, ldm, turn);
  }
}

template <class Layout, class Scheduler>
inline constexpr bool is_whole = Scheduler::waves == 1;

template <class Scheduler>
GPUKEEL_WMMA_DETAIL_DEVICE Turn<Scheduler::waves> own_turn() {
  return {Scheduler::turn()};
}

}  // namespace detail

template <GPUKEEL_WMMA_DETAIL_PARAMETERS, class Value>
GPUKEEL_WMMA_DETAIL_DEVICE void fill_fragment(GPUKEEL_WMMA_DETAIL_FRAGMENT& to, Value value) {
  T element;
  if constexpr (std::is_same_v<Value, T>) {
    element = value;
  } else {
    element = detail::narrowed<T>(static_cast<detail::Sum<T>>(detail::widened(value)));
  }
  GPUKEEL_WMMA_DETAIL_UNROLL
  for (T& one : to.x) one = element;
}

// `ldm` is the distance in elements from one row to the next, or from one column to the next in col_major.
template <GPUKEEL_WMMA_DETAIL_PARAMETERS>
GPUKEEL_WMMA_DETAIL_DEVICE void load_matrix_sync(GPUKEEL_WMMA_DETAIL_FRAGMENT& to, const T* memory,
                                                 std::uint32_t ldm) {
  detail::load_as<Layout>(to, memory, ldm, detail::own_turn<Scheduler>());
}

template <GPUKEEL_WMMA_DETAIL_PARAMETERS>
GPUKEEL_WMMA_DETAIL_DEVICE void load_matrix_sync(GPUKEEL_WMMA_DETAIL_FRAGMENT& to, const T* memory,
                                                 std::uint32_t ldm, layout_t layout) {
  if (layout == mem_row_major) {
    detail::load_as<row_major>(to, memory, ldm, detail::own_turn<Scheduler>());
  } else {
    detail::load_as<col_major>(to, memory, ldm, detail::own_turn<Scheduler>());
  }
}

template <GPUKEEL_WMMA_DETAIL_PARAMETERS>
GPUKEEL_WMMA_DETAIL_DEVICE void store_matrix_sync(T* memory, const GPUKEEL_WMMA_DETAIL_FRAGMENT& from,
                                                  std::uint32_t ldm) {
  detail::store_as<Layout>(memory, from, ldm, detail::own_turn<Scheduler>());
}

template <GPUKEEL_WMMA_DETAIL_PARAMETERS>
GPUKEEL_WMMA_DETAIL_DEVICE void store_matrix_sync(T* memory, const GPUKEEL_WMMA_DETAIL_FRAGMENT& from,
                                                  std::uint32_t ldm, layout_t layout) {
  if (layout == mem_row_major) {
    detail::store_as<row_major>(memory, from, ldm, detail::own_turn<Scheduler>());
  } else {
    detail::store_as<col_major>(memory, from, ldm, detail::own_turn<Scheduler>());
  }
}

// d = a x b + c. Sums are in float or int32_t; a 16-bit `d` is rounded once, at the end. `d` may be `c`.
template <std::uint32_t M, std::uint32_t N, std::uint32_t K, class D, class A, class B, class C, class... OfD,
          class... OfA, class... OfB, class... OfC>
GPUKEEL_WMMA_DETAIL_DEVICE void mma_sync(fragment<accumulator, M, N, K, D, OfD...>& d,
                                         const fragment<matrix_a, M, N, K, A, OfA...>& a,
                                         const fragment<matrix_b, M, N, K, B, OfB...>& b,
                                         const fragment<accumulator, M, N, K, C, OfC...>& c) {
  using Left = detail::Description<matrix_a, M, N, K, A>;
  using Right = detail::Description<matrix_b, M, N, K, B>;
  using Outputs = typename detail::Description<accumulator, M, N, K, D>::Plan::Main;
  constexpr bool is_reported = !Left::is_valid || !Right::is_valid ||
                               detail::number_of<C> == detail::Number::none ||
                               detail::number_of<D> == detail::Number::none;
  constexpr bool types_agree = std::is_same_v<A, B> &&
                               detail::can_accumulate(detail::number_of<A>, detail::number_of<C>) &&
                               detail::can_accumulate(detail::number_of<A>, detail::number_of<D>);
  constexpr bool are_whole = detail::is_whole<OfD...> && detail::is_whole<OfA...> &&
                             detail::is_whole<OfB...> && detail::is_whole<OfC...>;
  static_assert(is_reported || types_agree,
                "gpukeel/wmma: unsupported types; A and B must have one type, and sum as f16 to float or "
                "f16, bf16 to float or bf16, float to float, or int8_t to int32_t");
  static_assert(are_whole,
                "gpukeel/wmma: a fragment that waves share only moves data; store it, and load it whole");
  if constexpr (!is_reported && types_agree && are_whole) {
    detail::Sum<A> sums[Outputs::count];
    GPUKEEL_WMMA_DETAIL_UNROLL
    for (std::uint32_t i = 0; i < Outputs::count; ++i) sums[i] = detail::widened(c.x[i]);
    if constexpr (Left::Plan::has_copies) {
      detail::keep_in_step();
      detail::multiply_by_vectors<typename Left::Plan, typename Right::Plan>(sums, a.x, b.x);
    } else {
      detail::multiply_by_blocks<typename Left::Plan, typename Right::Plan, Outputs>(sums, a.x, b.x);
    }
    GPUKEEL_WMMA_DETAIL_UNROLL
    for (std::uint32_t i = 0; i < Outputs::count; ++i) d.x[i] = detail::narrowed<D>(sums[i]);
  }
}

// A barrier, after which each thread sees what the workgroup's others stored before it.
GPUKEEL_WMMA_DETAIL_DEVICE void synchronize_workgroup() { detail::barrier(); }

GPUKEEL_WMMA_DETAIL_END
