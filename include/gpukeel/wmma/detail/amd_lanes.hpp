// The primitives of platform.hpp on AMD, from clang's builtins alone.
#pragma once

#include "plain_dot.hpp"

GPUKEEL_WMMA_DETAIL_BEGIN
namespace detail {

struct Triple {
  u32 x, y, z;
};

GPUKEEL_WMMA_DETAIL_DEVICE Triple thread_index() {
  return {__builtin_amdgcn_workitem_id_x(), __builtin_amdgcn_workitem_id_y(),
          __builtin_amdgcn_workitem_id_z()};
}
GPUKEEL_WMMA_DETAIL_DEVICE Triple block_index() {
  return {__builtin_amdgcn_workgroup_id_x(), __builtin_amdgcn_workgroup_id_y(),
          __builtin_amdgcn_workgroup_id_z()};
}
GPUKEEL_WMMA_DETAIL_DEVICE Triple block_extent() {
  return {__builtin_amdgcn_workgroup_size_x(), __builtin_amdgcn_workgroup_size_y(),
          __builtin_amdgcn_workgroup_size_z()};
}
GPUKEEL_WMMA_DETAIL_DEVICE Triple grid_extent() {
  const Triple block = block_extent();
  return {__builtin_amdgcn_grid_size_x() / block.x, __builtin_amdgcn_grid_size_y() / block.y,
          __builtin_amdgcn_grid_size_z() / block.z};
}

GPUKEEL_WMMA_DETAIL_DEVICE u32 physical_lane() {
  const u32 low = __builtin_amdgcn_mbcnt_lo(~0U, 0);
  return family < Family::gfx1010 ? __builtin_amdgcn_mbcnt_hi(~0U, low) : low;
}
GPUKEEL_WMMA_DETAIL_DEVICE u32 lane() { return physical_lane() % wave_size; }

GPUKEEL_WMMA_DETAIL_DEVICE void barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

GPUKEEL_WMMA_DETAIL_DEVICE void keep_in_step() {}

// No instruction: it keeps the compiler from moving one lane's load across another lane's store.
GPUKEEL_WMMA_DETAIL_DEVICE void around_store() { __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "wavefront"); }

GPUKEEL_WMMA_DETAIL_DEVICE u32 shuffle(u32 word, u32 from) {
  const u32 source = physical_lane() / wave_size * wave_size + from;
  return static_cast<u32>(__builtin_amdgcn_ds_bpermute(static_cast<int>(source * 4), static_cast<int>(word)));
}

template <class T, u32 Count>
using Vector = T __attribute__((ext_vector_type(Count)));

template <u32 Bytes>
using Words = std::conditional_t<
    Bytes == 1, std::uint8_t,
    std::conditional_t<Bytes == 2, std::uint16_t,
                       std::conditional_t<Bytes == 4, u32, Vector<u32, most(Bytes / 4, 2)>>>>;

// The hardware takes any address, so only an element's alignment is claimed.
template <u32 Count, class T>
struct __attribute__((packed, may_alias, aligned(alignof(T)))) Run {
  Words<Count * sizeof(T)> words;
};

template <u32 Count, class T>
GPUKEEL_WMMA_DETAIL_DEVICE void read_run(T* to, const T* memory) {
  const auto words = reinterpret_cast<const Run<Count, T>*>(memory)->words;
  __builtin_memcpy(static_cast<void*>(to), &words, sizeof words);
}

template <u32 Count, class T>
GPUKEEL_WMMA_DETAIL_DEVICE void write_run(T* memory, const T* from) {
  reinterpret_cast<Run<Count, T>*>(memory)->words = bits_at<Words<Count * sizeof(T)>>(from);
}

// clang does not fold a DPP move into these. gfx10 needs no wait before a DPP read.
#define GPUKEEL_WMMA_DETAIL_DPP(name)                                                                  \
  if constexpr (sharers == 8) {                                                                        \
    asm(name " %0, %1, %2 dpp8:[%3,%3,%3,%3,%3,%3,%3,%3]" : "+v"(sum) : "v"(word), "v"(b), "n"(From)); \
  } else {                                                                                             \
    asm(name " %0, %1, %2 quad_perm:[%3,%3,%3,%3] row_mask:0xf bank_mask:0xf"                          \
        : "+v"(sum)                                                                                    \
        : "v"(word), "v"(b), "n"(From));                                                               \
  }

struct SharedWord {
  u32 word;

  GPUKEEL_WMMA_DETAIL_DEVICE explicit SharedWord(u32 own) : word(own) {}

  template <Number Format, u32 From, class S>
  GPUKEEL_WMMA_DETAIL_DEVICE S dot(u32 b, S sum) const {
#if GPUKEEL_WMMA_DETAIL_SHARE > 1
    if constexpr (Format == Number::f16) {
      GPUKEEL_WMMA_DETAIL_DPP("v_dot2c_f32_f16_dpp")
    } else if constexpr (Format == Number::i8) {
      GPUKEEL_WMMA_DETAIL_DPP("v_dot4c_i32_i8_dpp")
    } else {
      GPUKEEL_WMMA_DETAIL_DPP("v_fmac_f32_dpp")
    }
    return sum;
#elif GPUKEEL_WMMA_DETAIL_FAMILY >= 1100
    // These have hazards that the compiler does not guard assembly against.
    constexpr u32 selectors = From * 011111111;
    return plain_dot<Format>(__builtin_amdgcn_mov_dpp8(word, selectors), b, sum);
#else
    if constexpr (Format == Number::f16) {
      using Pair = Vector<_Float16, 2>;
      return __builtin_amdgcn_fdot2(bits_at<Pair>(&word), bits_at<Pair>(&b), sum, false);
    } else if constexpr (Format == Number::i8) {
      return __builtin_amdgcn_sdot4(static_cast<int>(word), static_cast<int>(b), sum, false);
    } else {
      return plain_dot<Format>(word, b, sum);
    }
#endif
  }
};

#undef GPUKEEL_WMMA_DETAIL_DPP

}  // namespace detail
GPUKEEL_WMMA_DETAIL_END
