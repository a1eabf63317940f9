// Moves a lane's elements from and to memory, in the longest runs that the order and the layout allow.
#pragma once

#include "platform.hpp"
#include "spread.hpp"

GPUKEEL_WMMA_DETAIL_BEGIN
namespace detail {

// One wave's turn among several. `Count` is 0 if it is known only at run time.
template <u32 Count>
struct Turn {
  u32 index = 0, count = Count;
};

template <u32 Count, std::size_t ToApart, std::size_t FromApart, class T>
GPUKEEL_WMMA_DETAIL_DEVICE void copy_run(T* to, const T* from) {
  if constexpr (ToApart == FromApart) {
    copy_by_words<Count>(to, from);
  } else {
    GPUKEEL_WMMA_DETAIL_UNROLL
    for (std::size_t i = 0; i < Count; ++i) to[i * ToApart] = from[i * FromApart];
  }
}

// Stores if `memory` is not const.
template <class Order, bool InnerContiguous, u32 Waves, class Own, class Memory>
GPUKEEL_WMMA_DETAIL_DEVICE void transfer(Own* x, Memory* memory, u32 ldm, Turn<Waves> turn) {
  using T = std::remove_const_t<Own>;
  using Outer = typename Order::Outer;
  using Inner = typename Order::Inner;
  constexpr bool is_load = std::is_const_v<Memory>;
  constexpr u32 outers = divided_up(Outer::count, most(Waves, 1));
  constexpr bool may_overshoot = Outer::is_padded || outers * Waves != Outer::count;
  constexpr u32 run = least(InnerContiguous ? Inner::run : Outer::run, 16 / u32{sizeof(T)});
  constexpr u32 apart = InnerContiguous ? 1 : Inner::count;

  const u32 first_outer = Outer::first(lane()) + turn.index * Outer::groups;
  const u32 first_inner = Inner::first(lane());
  Memory* const start =
      memory + (InnerContiguous ? first_outer * ldm + first_inner : first_inner * ldm + first_outer);
  T elements[outers * Inner::count];
  if constexpr (!is_load) copy_by_words<outers * Inner::count>(elements, x);
  GPUKEEL_WMMA_DETAIL_UNROLL
  for (u32 i = 0; i < outers; i += InnerContiguous ? 1 : run) {
    GPUKEEL_WMMA_DETAIL_UNROLL
    for (u32 j = 0; j < Inner::count; j += InnerContiguous ? run : 1) {
      const u32 outer = Outer::step(i) * turn.count, inner = Inner::step(j);
      const bool inside = (!may_overshoot || first_outer + outer < Outer::extent) &&
                          (!Inner::is_padded || first_inner + inner < Inner::extent);
      const u32 line = (InnerContiguous ? outer : inner) * ldm, along = InnerContiguous ? inner : outer;
      T* const own = elements + (i * Inner::count + j);
      T values[run];
      if constexpr (is_load) {
        set_zero(values);
        if (inside) read_run<run>(values, start + line + along);
        copy_run<run, apart, 1>(own, values);
      } else {
        copy_run<run, 1, apart>(values, own);
        if (inside) write_run<run>(start + line + along, values);
      }
    }
  }
  if constexpr (is_load) copy_by_words<outers * Inner::count>(x, elements);
}

template <class Use, class Layout>
inline constexpr bool is_inner_contiguous =
    std::is_same_v<Use, matrix_b> == std::is_same_v<Layout, col_major>;

template <class Plan, class Use, class Layout, class T>
GPUKEEL_WMMA_DETAIL_DEVICE void load_whole(T* x, const T* memory, u32 ldm) {
  constexpr bool contiguous = is_inner_contiguous<Use, Layout>;
  keep_in_step();
#if GPUKEEL_WMMA_DETAIL_FAMILY == 80
  if constexpr (!std::is_same_v<Use, accumulator> && !Plan::has_copies) {
    if (load_tiles<typename Plan::Main, std::is_same_v<Use, matrix_a>, contiguous>(x, memory, ldm)) return;
  }
#endif
  transfer<typename Plan::Main, contiguous>(x, memory, ldm, Turn<1>{});
  if constexpr (Plan::has_copies) {
    transfer<typename Plan::AsA, contiguous>(x + Plan::a_at, memory, ldm, Turn<1>{});
    transfer<typename Plan::AsB, contiguous>(x + Plan::b_at, memory, ldm, Turn<1>{});
  }
}

// One wave alone has the order for products, and several have the compact one.
template <class Plan, class Use, class Layout, u32 Waves, class T>
GPUKEEL_WMMA_DETAIL_DEVICE void load(T* x, const T* memory, u32 ldm, Turn<Waves> turn) {
  if constexpr (Waves <= 1) {
    if (turn.count == 1) load_whole<Plan, Use, Layout>(x, memory, ldm);
  }
  if constexpr (Waves != 1) {
    if (turn.count == 1) return;
    keep_in_step();
    transfer<typename Plan::Moving, is_inner_contiguous<Use, Layout>>(x, memory, ldm, turn);
  }
}

template <class Plan, class Use, class Layout, u32 Waves, class T>
GPUKEEL_WMMA_DETAIL_DEVICE void store(T* memory, const T* x, u32 ldm, Turn<Waves> turn) {
  constexpr bool contiguous = is_inner_contiguous<Use, Layout>;
  around_store();
  if constexpr (Waves <= 1) {
    if (turn.count == 1) transfer<typename Plan::Main, contiguous>(x, memory, ldm, Turn<1>{});
  }
  if constexpr (Waves != 1) {
    if (turn.count != 1) transfer<typename Plan::Moving, contiguous>(x, memory, ldm, turn);
  }
  around_store();
}

}  // namespace detail
GPUKEEL_WMMA_DETAIL_END
