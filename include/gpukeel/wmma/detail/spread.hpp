// Every order of elements here is the product of two spreads, one for each dimension.
#pragma once

#include "target.hpp"

GPUKEEL_WMMA_DETAIL_BEGIN
namespace detail {

// `Extent` positions are cut into runs of `Run`, which go to `Groups` groups of lanes in turn. A lane's group
// is lane / Stride % Groups. Positions beyond the extent are padding.
template <u32 Extent, u32 Run, u32 Groups, u32 Stride, u32 LeastCount = 1>
struct Spread {
  static constexpr u32 extent = Extent, groups = Groups;
  static constexpr u32 count = most(divided_up(Extent, Run* Groups) * Run, LeastCount);  // In each lane.
  static constexpr u32 run = least(Run, Extent);
  static constexpr bool is_padded = count * Groups != Extent;

  // A lane's element i is at position first(lane) + step(i).
  GPUKEEL_WMMA_DETAIL_BOTH static constexpr u32 first(u32 lane) { return lane / Stride % Groups * Run; }
  GPUKEEL_WMMA_DETAIL_BOTH static constexpr u32 step(u32 i) { return i % Run + i / Run * Run * Groups; }

  // The inverse. The two dimensions' parts of the lane are added.
  GPUKEEL_WMMA_DETAIL_BOTH static constexpr u32 lane_of(u32 at) { return at / Run % Groups * Stride; }
  GPUKEEL_WMMA_DETAIL_BOTH static constexpr u32 index_of(u32 at) {
    return at % Run + at / (Run * Groups) * Run;
  }
};

// `Lanes` neighbours have the same positions in `Whole`. Here they take them in turn.
template <class Whole, u32 Lanes>
struct Dealt {
  static constexpr u32 extent = Whole::extent, groups = Whole::groups, count = Whole::count / Lanes, run = 1;
  static constexpr bool is_padded = false;

  GPUKEEL_WMMA_DETAIL_BOTH static constexpr u32 first(u32 lane) {
    return Whole::first(lane) + Whole::step(lane % Lanes);
  }
  GPUKEEL_WMMA_DETAIL_BOTH static constexpr u32 step(u32 i) { return Whole::step(i * Lanes); }
};

// A lane's elements are [outer][inner]. For an accumulator those are rows and columns. For A they are rows
// and k, and for B columns and k, so that a transposed operand has the same order.
template <class OuterSpread, class InnerSpread>
struct View {
  using Outer = OuterSpread;
  using Inner = InnerSpread;
  static constexpr u32 count = Outer::count * Inner::count;
};

// Each element once, in runs of up to 16 bytes: for moving data. Waves that cooperate divide `Outer`.
template <u32 Outer, u32 Inner, u32 Bytes>
struct Compact {
  static constexpr u32 even_outer = Outer & (0 - Outer), even_inner = Inner & (0 - Inner);
  static constexpr u32 run =
      least(least(16 / Bytes, even_inner), most(1, even_outer* even_inner / wave_size));
  static constexpr u32 across = least(even_inner / run, wave_size);
  using type = View<Spread<Outer, 1, wave_size / across, across>, Spread<Inner, run, across, 1>>;
};

}  // namespace detail
GPUKEEL_WMMA_DETAIL_END
