// Loads and stores that several waves share, in the dialect of rocWMMA 1.x. schedulers.hpp has that of 2.x.
// Each wave then holds only its part, which is for a store with the same index and count, and not for a
// product.
#pragma once

#include "fragment.hpp"

GPUKEEL_WMMA_DETAIL_BEGIN
namespace detail {

// Without an index, all waves of the workgroup take part, row by row.
GPUKEEL_WMMA_DETAIL_DEVICE Turn<0> usual_turn() {
  const Triple threads = block_extent();
  return {wave_row() * threads.y + wave_column(), threads.x / wave_size * threads.y};
}

}  // namespace detail

// How finely the work is split is not the caller's choice here, so split counts are accepted and not used.
template <std::uint32_t Waves, std::uint32_t Splits = Waves, class Use, std::uint32_t M, std::uint32_t N,
          std::uint32_t K, class T, class Layout>
GPUKEEL_WMMA_DETAIL_DEVICE void load_matrix_coop_sync(fragment<Use, M, N, K, T, Layout>& to, const T* memory,
                                                      std::uint32_t ldm, std::uint32_t wave) {
  static_assert(Waves > 0, "gpukeel/wmma: a cooperative load needs at least one wave");
  detail::load_as<Layout>(to, memory, ldm, detail::Turn<Waves>{wave});
}

template <class Use, std::uint32_t M, std::uint32_t N, std::uint32_t K, class T, class Layout>
GPUKEEL_WMMA_DETAIL_DEVICE void load_matrix_coop_sync(fragment<Use, M, N, K, T, Layout>& to, const T* memory,
                                                      std::uint32_t ldm, std::uint32_t wave,
                                                      std::uint32_t waves, std::uint32_t /*splits*/ = 0) {
  detail::load_as<Layout>(to, memory, ldm, detail::Turn<0>{wave, waves});
}

template <class Use, std::uint32_t M, std::uint32_t N, std::uint32_t K, class T, class Layout>
GPUKEEL_WMMA_DETAIL_DEVICE void load_matrix_coop_sync(fragment<Use, M, N, K, T, Layout>& to, const T* memory,
                                                      std::uint32_t ldm) {
  detail::load_as<Layout>(to, memory, ldm, detail::usual_turn());
}

template <std::uint32_t Waves, std::uint32_t Splits = Waves, class Use, std::uint32_t M, std::uint32_t N,
          std::uint32_t K, class T, class Layout>
GPUKEEL_WMMA_DETAIL_DEVICE void store_matrix_coop_sync(T* memory,
                                                       const fragment<Use, M, N, K, T, Layout>& from,
                                                       std::uint32_t ldm, std::uint32_t wave) {
  static_assert(Waves > 0, "gpukeel/wmma: a cooperative store needs at least one wave");
  detail::store_as<Layout>(memory, from, ldm, detail::Turn<Waves>{wave});
}

template <class Use, std::uint32_t M, std::uint32_t N, std::uint32_t K, class T, class Layout>
GPUKEEL_WMMA_DETAIL_DEVICE void store_matrix_coop_sync(T* memory,
                                                       const fragment<Use, M, N, K, T, Layout>& from,
                                                       std::uint32_t ldm, std::uint32_t wave,
                                                       std::uint32_t waves, std::uint32_t /*splits*/ = 0) {
  detail::store_as<Layout>(memory, from, ldm, detail::Turn<0>{wave, waves});
}

template <class Use, std::uint32_t M, std::uint32_t N, std::uint32_t K, class T, class Layout>
GPUKEEL_WMMA_DETAIL_DEVICE void store_matrix_coop_sync(T* memory,
                                                       const fragment<Use, M, N, K, T, Layout>& from,
                                                       std::uint32_t ldm) {
  detail::store_as<Layout>(memory, from, ldm, detail::usual_turn());
}

GPUKEEL_WMMA_DETAIL_END
