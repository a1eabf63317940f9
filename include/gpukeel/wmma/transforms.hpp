// Transposing a fragment, and changing the layout that it is stored in. Only an accumulator's transpose costs
// instructions: no order of elements depends on the layout, and A's is B's.
#pragma once

#include "fragment.hpp"

GPUKEEL_WMMA_DETAIL_BEGIN
namespace detail {

template <class Tag, class One, class Other>
using Swapped = std::conditional_t<std::is_same_v<Tag, One>, Other,
                                   std::conditional_t<std::is_same_v<Tag, Other>, One, Tag>>;

template <class Fragment>
struct Transformed;

template <GPUKEEL_WMMA_DETAIL_PARAMETERS>
struct Transformed<GPUKEEL_WMMA_DETAIL_FRAGMENT> {
  using Transposed = fragment<Swapped<Use, matrix_a, matrix_b>, N, M, K, T,
                              Swapped<Layout, row_major, col_major>, Scheduler>;
  template <class NewLayout>
  using InLayout = fragment<Use, M, N, K, T, NewLayout, Scheduler>;
};

// A lane cannot name another's register, so it asks for each one of the block, and keeps the right one.
template <u32 M, u32 N, class T>
GPUKEEL_WMMA_DETAIL_DEVICE void transpose_by_shuffles(T* to, const T* from) {
  using Source = typename AccumulatorPlan<M, N>::Main;
  using Target = typename AccumulatorPlan<N, M>::Main;
  constexpr u32 rows = block_size(M, N) / Source::Outer::groups,
                columns = block_size(M, N) / Source::Inner::groups;
  GPUKEEL_WMMA_DETAIL_UNROLL
  for (u32 i = 0; i < Target::count; ++i) {
    const u32 down = i / Target::Inner::count, across = i % Target::Inner::count;
    const u32 row = Target::Inner::first(lane()) + Target::Inner::step(across);
    const u32 column = Target::Outer::first(lane()) + Target::Outer::step(down);
    const u32 owner = Source::Outer::lane_of(row) + Source::Inner::lane_of(column);
    const u32 wanted = Source::Outer::index_of(row) * Source::Inner::count + Source::Inner::index_of(column);
    u32 kept = 0;
    GPUKEEL_WMMA_DETAIL_UNROLL
    for (u32 j = 0; j < rows * columns; ++j) {
      const u32 index = (across / columns * rows + j / columns) * Source::Inner::count +
                        down / rows * columns + j % columns;
      u32 word = 0;
      __builtin_memcpy(&word, from + index, sizeof(T));
      word = shuffle(word, owner);
      if (index == wanted) kept = word;
    }
    to[i] = bits_at<T>(&kept);
  }
}

}  // namespace detail

// A becomes B and B becomes A, in the other layout. An accumulator stays one.
template <class Fragment>
using apply_transpose_t = typename detail::Transformed<std::decay_t<Fragment>>::Transposed;

template <class Fragment, class Layout>
using apply_data_layout_t = typename detail::Transformed<std::decay_t<Fragment>>::template InLayout<Layout>;

template <GPUKEEL_WMMA_DETAIL_PARAMETERS>
GPUKEEL_WMMA_DETAIL_DEVICE auto apply_transpose(const GPUKEEL_WMMA_DETAIL_FRAGMENT& from) {
  using To = apply_transpose_t<decltype(from)>;
  if constexpr (std::is_same_v<Use, accumulator>) {
    static_assert(Scheduler::waves == 1,
                  "gpukeel/wmma: an accumulator that waves share cannot be transposed");
    To to;
    detail::transpose_by_shuffles<M, N>(to.x, from.x);
    return to;
  } else {
    return detail::bits_at<To>(&from);
  }
}

template <class NewLayout, GPUKEEL_WMMA_DETAIL_PARAMETERS>
GPUKEEL_WMMA_DETAIL_DEVICE auto apply_data_layout(const GPUKEEL_WMMA_DETAIL_FRAGMENT& from) {
  return detail::bits_at<fragment<Use, M, N, K, T, NewLayout, Scheduler>>(&from);
}

// The same in the dialect of rocWMMA 1.x.
template <class Fragment>
using ApplyTranspose_t = apply_transpose_t<Fragment>;

template <class Fragment, class Layout>
using ApplyDataLayout_t = apply_data_layout_t<Fragment, Layout>;

template <class Fragment>
GPUKEEL_WMMA_DETAIL_DEVICE auto applyTranspose(const Fragment& from) {
  return apply_transpose(from);
}

template <class Layout, std::uint32_t Waves = 1, class Fragment>
GPUKEEL_WMMA_DETAIL_DEVICE auto applyDataLayout(const Fragment& from) {
  return apply_data_layout<Layout>(from);
}

GPUKEEL_WMMA_DETAIL_END
