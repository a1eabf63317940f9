// NVIDIA's tensor cores, by the PTX instructions whose register layouts are documented.
#pragma once

#include "nvidia_lanes.hpp"

GPUKEEL_WMMA_DETAIL_BEGIN
namespace detail {

#define GPUKEEL_WMMA_DETAIL_MMA(name, kind)                                             \
  asm("mma.sync.aligned." name " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
      : kind(c[0]), kind(c[1]), kind(c[4]), kind(c[5])                                  \
      : "r"(a[0]), "r"(a[2]), "r"(a[1]), "r"(a[3]), "r"(b[2 * half]), "r"(b[2 * half + 1]))

// Two instructions, each for eight of the columns. An operand's words are [8 rows][16 bytes of k].
template <Number Format, u32 Block, u32 Depth>
struct Instruction {
  template <class T, class S>
  GPUKEEL_WMMA_DETAIL_DEVICE static void run(const T* left, const T* right, S* sums) {
    u32 a[Depth * sizeof(T) / 8];
    u32 b[Depth * sizeof(T) / 8];
    __builtin_memcpy(a, left, sizeof a);
    __builtin_memcpy(b, right, sizeof b);
    GPUKEEL_WMMA_DETAIL_UNROLL
    for (u32 half = 0; half < 2; ++half) {
      S* c = sums + 2 * half;
      if constexpr (Format == Number::f16) {
        GPUKEEL_WMMA_DETAIL_MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f");
      } else if constexpr (Format == Number::bf16) {
        GPUKEEL_WMMA_DETAIL_MMA("m16n8k16.row.col.f32.bf16.bf16.f32", "+f");
      } else if constexpr (Depth == 32) {
        GPUKEEL_WMMA_DETAIL_MMA("m16n8k32.row.col.s32.s8.s8.s32", "+r");
      } else {
        asm("mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
            : "+r"(c[0]), "+r"(c[1]), "+r"(c[4]), "+r"(c[5])
            : "r"(a[0]), "r"(a[1]), "r"(b[half]));
      }
    }
  }
};

#undef GPUKEEL_WMMA_DETAIL_MMA

template <bool Transposed>
GPUKEEL_WMMA_DETAIL_DEVICE void load_four_tiles(u32 (&words)[4], u32 address) {
  if constexpr (Transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(address)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(address)
                 : "memory");
  }
}

// Loads an operand as tiles of 8 rows and 16 bytes of k, in the order in which the instruction wants A's or
// B's. False where ordinary loads are as good.
template <class Order, bool IsA, bool KContiguous, class T>
GPUKEEL_WMMA_DETAIL_DEVICE bool load_tiles(T* x, const T* memory, u32 ldm) {
  constexpr u32 wide = 16 / sizeof(T), in_word = 4 / sizeof(T);
  if constexpr (Order::Inner::extent < 2 * wide || (!KContiguous && sizeof(T) != 2)) {
    return false;
  } else {
    const bool is_shared = __isShared(memory) != 0;
    if (KContiguous && !is_shared) return false;
    const auto row_tile = [](u32 tile) { return IsA ? tile % 2 : tile / 2; };
    const auto k_tile = [](u32 tile) { return IsA ? tile / 2 : tile % 2; };
    const auto offset = [&](u32 tile, u32 line) {
      const u32 row = 8 * row_tile(tile), k = wide * k_tile(tile);
      return KContiguous ? (row + line) * ldm + k : (k + line) * ldm + row;
    };
    GPUKEEL_WMMA_DETAIL_UNROLL
    for (u32 row = 0; row < Order::Outer::extent; row += 16) {
      GPUKEEL_WMMA_DETAIL_UNROLL
      for (u32 k = 0; k < Order::Inner::extent; k += 2 * wide) {
        const u32 corner = KContiguous ? row * ldm + k : k * ldm + row;
        u32 words[4];
        if (is_shared) {
          const T* line = memory + offset(lane() / 8, lane() % 8) + corner;
          load_four_tiles<!KContiguous>(words, static_cast<u32>(__cvta_generic_to_shared(line)));
        }
        GPUKEEL_WMMA_DETAIL_UNROLL
        for (u32 tile = 0; tile < 4; ++tile) {
          if (!is_shared) {
            const u32 word =
                *reinterpret_cast<const u32*>(memory + (corner + offset(tile, lane() / 4) + lane() % 4 * 2));
            asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;" : "=r"(words[tile]) : "r"(word));
          }
          T* to = x + (row / 8 + row_tile(tile)) * Order::Inner::count + (k / wide + k_tile(tile)) * in_word;
          __builtin_memcpy(static_cast<void*>(to), words + tile, 4);
        }
      }
    }
    return true;
  }
}

}  // namespace detail
GPUKEEL_WMMA_DETAIL_END
