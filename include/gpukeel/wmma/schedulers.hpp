// Which waves of a workgroup of X by Y threads load and store a fragment together. Waves form a grid: a
// wave's row is threadIdx.x / wave_size, and its column is threadIdx.y.
#pragma once

#include "detail/platform.hpp"

GPUKEEL_WMMA_DETAIL_BEGIN
namespace detail {

GPUKEEL_WMMA_DETAIL_DEVICE u32 wave_row() { return thread_index().x / wave_size; }
GPUKEEL_WMMA_DETAIL_DEVICE u32 wave_column() { return thread_index().y; }

// A wave's turn is row * PerRow + column * PerColumn.
template <u32 Waves, u32 PerRow, u32 PerColumn>
struct Schedule {
  static constexpr u32 waves = Waves;
  GPUKEEL_WMMA_DETAIL_DEVICE static u32 turn() {
    return Waves == 1 ? 0 : wave_row() * PerRow + wave_column() * PerColumn;
  }
  GPUKEEL_WMMA_DETAIL_DEVICE static bool takes_part() { return true; }
};

template <u32 X>
inline constexpr u32 wave_rows = divided_up(X, wave_size);

}  // namespace detail

namespace fragment_scheduler {

// Each wave has the whole fragment.
struct default_schedule : detail::Schedule<1, 0, 0> {};

// All waves share it.
template <std::uint32_t X, std::uint32_t Y>
struct coop_row_major_2d : detail::Schedule<detail::wave_rows<X> * Y, Y, 1> {};
template <std::uint32_t X, std::uint32_t Y>
struct coop_col_major_2d : detail::Schedule<detail::wave_rows<X> * Y, 1, detail::wave_rows<X>> {};

// The waves of one row, or of one column, share it.
template <std::uint32_t X, std::uint32_t Y>
struct coop_row_slice_2d : detail::Schedule<Y, 0, 1> {};
template <std::uint32_t X, std::uint32_t Y>
struct coop_col_slice_2d : detail::Schedule<detail::wave_rows<X>, 1, 0> {};

// Only one wave loads and stores, counted row by row.
template <std::uint32_t X, std::uint32_t Y, std::uint32_t Wave = 0>
struct single : default_schedule {
  GPUKEEL_WMMA_DETAIL_DEVICE static bool takes_part() { return coop_row_major_2d<X, Y>::turn() == Wave; }
};

}  // namespace fragment_scheduler
GPUKEEL_WMMA_DETAIL_END
