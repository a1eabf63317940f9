// The primitives of platform.hpp on the host, and the launch of a kernel there.
#pragma once

#include "plain_dot.hpp"
#include "workgroup.hpp"

GPUKEEL_WMMA_DETAIL_BEGIN

// Calls kernel(arguments...) for every thread of the grid, and returns when all have ended. Throws
// kernel_error, or what the kernel threw.
template <class Kernel, class... Arguments>
void launch(dim3 grid, dim3 block, Kernel kernel, Arguments... arguments) {
  const double threads = 1.0 * block.x * block.y * block.z;
  if (threads < 1 || threads > 1024) throw kernel_error("a workgroup has 1 to 1024 threads");
  if (grid.x == 0 || grid.y == 0 || grid.z == 0) throw kernel_error("the grid is empty");
  fibers::Workgroup group(grid, block, wave_size, [&] { kernel(arguments...); });
  dim3& at = fibers::blockIdx;
  for (at.z = 0; at.z < grid.z; ++at.z) {
    for (at.y = 0; at.y < grid.y; ++at.y) {
      for (at.x = 0; at.x < grid.x; ++at.x) group.run();
    }
  }
}

namespace detail {

using Triple = dim3;
using fibers::Workgroup;

inline Triple thread_index() { return fibers::threadIdx; }
inline Triple block_index() { return fibers::blockIdx; }
inline Triple block_extent() { return fibers::blockDim; }
inline Triple grid_extent() { return fibers::gridDim; }
inline u32 lane() { return Workgroup::current().thread() % wave_size; }

inline void barrier() { Workgroup::current().barrier(); }

// A GPU's lanes keep in step, so each sees what the others have stored.
inline void keep_in_step() {
  Workgroup::current().meet([](void* const* /*lanes*/) {}, nullptr);
}
inline void around_store() { keep_in_step(); }

template <u32 Count>
struct Exchange {
  u32 own, from, words[Count];  // From the lanes `from` and up.

  static void run(void* const* lanes) {
    for (u32 to = 0; to < wave_size; ++to) {
      auto& taker = *static_cast<Exchange*>(lanes[to]);
      for (u32 i = 0; i < Count; ++i) {
        taker.words[i] = static_cast<Exchange*>(lanes[(taker.from + i) % wave_size])->own;
      }
    }
  }
};

inline u32 shuffle(u32 word, u32 from) {
  Exchange<1> exchange{word, from, {}};
  Workgroup::current().meet(Exchange<1>::run, &exchange);
  return exchange.words[0];
}

template <u32 Count, class T>
void check_alignment([[maybe_unused]] const T* memory) {
  if constexpr (is_nvidia) {
    if (reinterpret_cast<std::uintptr_t>(memory) % (Count * sizeof(T)) != 0) {
      throw kernel_error(
          "on NVIDIA, a fragment's address and its rows' distance must be multiples of 16 bytes");
    }
  }
}

template <u32 Count, class T>
void read_run(T* to, const T* memory) {
  check_alignment<Count>(memory);
  __builtin_memcpy(static_cast<void*>(to), memory, Count * sizeof(T));
}

template <u32 Count, class T>
void write_run(T* memory, const T* from) {
  check_alignment<Count>(memory);
  __builtin_memcpy(static_cast<void*>(memory), from, Count * sizeof(T));
}

struct SharedWord {
  Exchange<sharers> exchange;

  explicit SharedWord(u32 own) : exchange{own, 0, {own}} {
    if constexpr (sharers > 1) {
      exchange.from = lane() / sharers * sharers;
      Workgroup::current().meet(Exchange<sharers>::run, &exchange);
    }
  }

  template <Number Format, u32 From, class S>
  S dot(u32 b, S sum) const {
    return plain_dot<Format>(exchange.words[From], b, sum);
  }
};

}  // namespace detail
GPUKEEL_WMMA_DETAIL_END
