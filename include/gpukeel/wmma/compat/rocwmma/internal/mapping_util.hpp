// rocWMMA's coordinates: from a wave to its block, and from a block to an address.
#pragma once

#include <cstddef>

#include "../../../wmma.hpp"
#include "constants.hpp"

namespace rocwmma {

// A row and a column.
struct Coord2d {
  std::uint32_t first, second;

  GPUKEEL_WMMA_DETAIL_BOTH constexpr std::uint32_t operator[](std::uint32_t i) const {
    return i == 0 ? first : second;
  }
};

#define GPUKEEL_WMMA_DETAIL_BY_PARTS(sign)                                               \
  GPUKEEL_WMMA_DETAIL_BOTH constexpr Coord2d operator sign(Coord2d a, Coord2d b) {       \
    return {a.first sign b.first, a.second sign b.second};                               \
  }                                                                                      \
  GPUKEEL_WMMA_DETAIL_BOTH constexpr Coord2d operator sign(Coord2d a, std::uint32_t b) { \
    return a sign Coord2d{b, b};                                                         \
  }                                                                                      \
  GPUKEEL_WMMA_DETAIL_BOTH constexpr Coord2d& operator sign##=(Coord2d & a, Coord2d b) { \
    return a = a sign b;                                                                 \
  }
GPUKEEL_WMMA_DETAIL_BY_PARTS(+)
GPUKEEL_WMMA_DETAIL_BY_PARTS(-)
GPUKEEL_WMMA_DETAIL_BY_PARTS(*)
GPUKEEL_WMMA_DETAIL_BY_PARTS(/)
GPUKEEL_WMMA_DETAIL_BY_PARTS(%)
#undef GPUKEEL_WMMA_DETAIL_BY_PARTS

template <class Row, class Column>
GPUKEEL_WMMA_DETAIL_BOTH constexpr Coord2d make_coord2d(Row row, Column column) {
  return {static_cast<std::uint32_t>(row), static_cast<std::uint32_t>(column)};
}

template <std::size_t Index>
GPUKEEL_WMMA_DETAIL_BOTH constexpr std::uint32_t& get(Coord2d& at) {
  return Index == 0 ? at.first : at.second;
}
template <std::size_t Index>
GPUKEEL_WMMA_DETAIL_BOTH constexpr std::uint32_t get(const Coord2d& at) {
  return at[Index];
}

template <class Layout>
struct DataSpace {
  using Orientation = Layout;
  static constexpr bool by_rows = std::is_same_v<Layout, row_major>;

  GPUKEEL_WMMA_DETAIL_BOTH static constexpr std::uint32_t leadingDim(Coord2d size) {
    return by_rows ? size.second : size.first;
  }
  GPUKEEL_WMMA_DETAIL_BOTH static constexpr std::uint32_t fromMatrixCoord(Coord2d at, std::uint32_t ldm) {
    return by_rows ? at.first * ldm + at.second : at.second * ldm + at.first;
  }
};

template <class Fragment>
struct FragmentTraits;

template <GPUKEEL_WMMA_DETAIL_PARAMETERS>
struct FragmentTraits<GPUKEEL_WMMA_DETAIL_FRAGMENT> {
  using Fragment = GPUKEEL_WMMA_DETAIL_FRAGMENT;
  using Space = DataSpace<Layout>;
  static constexpr std::uint32_t BlockHeight = Fragment::height(), BlockWidth = Fragment::width(),
                                 BlockDim = Fragment::blockDim(), KDim = Fragment::kDim();
};

template <class Fragment>
using GetIOShape_t = FragmentTraits<std::decay_t<Fragment>>;
template <class Fragment>
using GetDataLayout_t = typename GetIOShape_t<Fragment>::Space;
template <class Fragment>
using GetDataType_t = typename std::decay_t<Fragment>::element_type;

// For a grid in which each wave has one block: rows go with x, and columns with y.
template <std::uint32_t Height, std::uint32_t Width, class T, class Layout>
struct MappingUtil {
  GPUKEEL_WMMA_DETAIL_DEVICE static std::uint32_t laneId() { return gpukeel::wmma::detail::lane(); }
  GPUKEEL_WMMA_DETAIL_DEVICE static Coord2d waveCoord() {
    return {gpukeel::wmma::detail::wave_row(), gpukeel::wmma::detail::wave_column()};
  }
  GPUKEEL_WMMA_DETAIL_DEVICE static Coord2d workgroupDim() {
    const auto threads = gpukeel::wmma::detail::block_extent();
    return {threads.x / Constants::AMDGCN_WAVE_SIZE, threads.y};
  }
  GPUKEEL_WMMA_DETAIL_DEVICE static Coord2d blockCoord() {
    const auto group = gpukeel::wmma::detail::block_index();
    return Coord2d{group.x, group.y} * workgroupDim() + waveCoord();
  }
  GPUKEEL_WMMA_DETAIL_DEVICE static Coord2d blockCoordM(std::uint32_t m) { return {m, blockCoord().second}; }
  GPUKEEL_WMMA_DETAIL_DEVICE static Coord2d blockCoordN(std::uint32_t n) { return {blockCoord().first, n}; }

  GPUKEEL_WMMA_DETAIL_DEVICE static Coord2d matrixCoord(Coord2d block = blockCoord()) {
    return block * Coord2d{Height, Width};
  }
  GPUKEEL_WMMA_DETAIL_DEVICE static Coord2d matrixCoordM(std::uint32_t m) {
    return {m, matrixCoord().second};
  }
  GPUKEEL_WMMA_DETAIL_DEVICE static Coord2d matrixCoordN(std::uint32_t n) { return {matrixCoord().first, n}; }

  GPUKEEL_WMMA_DETAIL_DEVICE static std::uint32_t dataOffset(Coord2d at, std::uint32_t ldm) {
    return DataSpace<Layout>::fromMatrixCoord(at, ldm);
  }
  template <class Element>
  GPUKEEL_WMMA_DETAIL_DEVICE static Element* dataCoord(Element* matrix, Coord2d at, std::uint32_t ldm) {
    return matrix + dataOffset(at, ldm);
  }
  template <class Element>
  GPUKEEL_WMMA_DETAIL_DEVICE static Element* dataCoord(Element* matrix, std::uint32_t ldm) {
    return dataCoord(matrix, matrixCoord(), ldm);
  }
};

}  // namespace rocwmma
