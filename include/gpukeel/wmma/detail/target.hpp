// What is being compiled for: the platform, the family of GPUs, and the lanes of a wave.
#pragma once

#include <cstdint>

// A family has the number of its best-known member. gfx90a's is 910.
#define GPUKEEL_WMMA_DETAIL_gfx900 900
#define GPUKEEL_WMMA_DETAIL_gfx906 906
#define GPUKEEL_WMMA_DETAIL_gfx908 908
#define GPUKEEL_WMMA_DETAIL_gfx90a 910
#define GPUKEEL_WMMA_DETAIL_gfx942 942
#define GPUKEEL_WMMA_DETAIL_gfx950 950
#define GPUKEEL_WMMA_DETAIL_gfx1010 1010
#define GPUKEEL_WMMA_DETAIL_gfx1030 1030
#define GPUKEEL_WMMA_DETAIL_gfx1100 1100
#define GPUKEEL_WMMA_DETAIL_gfx1201 1201
#define GPUKEEL_WMMA_DETAIL_sm_75 75
#define GPUKEEL_WMMA_DETAIL_sm_80 80

#define GPUKEEL_WMMA_DETAIL_PASTE(a, b) a##b
#define GPUKEEL_WMMA_DETAIL_JOIN(a, b) GPUKEEL_WMMA_DETAIL_PASTE(a, b)

#if defined(__HIP__) || defined(__CUDACC__)
#define GPUKEEL_WMMA_DETAIL_UNROLL _Pragma("unroll")
#else
#define GPUKEEL_WMMA_DETAIL_UNROLL
#endif

#if defined(__HIP__)
#define GPUKEEL_WMMA_DETAIL_DEVICE __attribute__((device, always_inline)) inline
#define GPUKEEL_WMMA_DETAIL_BOTH __attribute__((host, device, always_inline)) inline
// The host's pass only has to parse the kernels.
#if !defined(__HIP_DEVICE_COMPILE__) || defined(__gfx900__) || defined(__gfx902__) || defined(__gfx904__) || \
    defined(__gfx909__) || defined(__gfx90c__) || defined(__gfx9_generic__)
#define GPUKEEL_WMMA_DETAIL_FAMILY 900
#elif defined(__gfx906__)
#define GPUKEEL_WMMA_DETAIL_FAMILY 906
#elif defined(__gfx908__)
#define GPUKEEL_WMMA_DETAIL_FAMILY 908
#elif defined(__gfx90a__)
#define GPUKEEL_WMMA_DETAIL_FAMILY 910
#elif defined(__gfx940__) || defined(__gfx941__) || defined(__gfx942__) || defined(__gfx9_4_generic__)
#define GPUKEEL_WMMA_DETAIL_FAMILY 942
#elif defined(__gfx950__)
#define GPUKEEL_WMMA_DETAIL_FAMILY 950
#elif defined(__gfx1010__) || defined(__gfx1013__) || defined(__gfx10_1_generic__)
#define GPUKEEL_WMMA_DETAIL_FAMILY 1010
#elif defined(__gfx1011__) || defined(__gfx1012__) || defined(__gfx1030__) || defined(__gfx1031__) || \
    defined(__gfx1032__) || defined(__gfx1033__) || defined(__gfx1034__) || defined(__gfx1035__) ||   \
    defined(__gfx1036__) || defined(__gfx10_3_generic__)
#define GPUKEEL_WMMA_DETAIL_FAMILY 1030
#elif defined(__gfx1100__) || defined(__gfx1101__) || defined(__gfx1102__) || defined(__gfx1103__) || \
    defined(__gfx1150__) || defined(__gfx1151__) || defined(__gfx1152__) || defined(__gfx1153__) ||   \
    defined(__gfx11_generic__)
#define GPUKEEL_WMMA_DETAIL_FAMILY 1100
#elif defined(__gfx1200__) || defined(__gfx1201__) || defined(__gfx12_generic__)
#define GPUKEEL_WMMA_DETAIL_FAMILY 1201
#else
#error \
    "gpukeel/wmma: this GPU target is not supported; gfx900 to gfx950, gfx1010 to gfx1153, gfx1200 and gfx1201 are"
#endif

#elif defined(__CUDACC__)
#define GPUKEEL_WMMA_DETAIL_DEVICE __device__ __forceinline__
#define GPUKEEL_WMMA_DETAIL_BOTH __host__ __device__ __forceinline__
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
#define GPUKEEL_WMMA_DETAIL_FAMILY 80
#else
#define GPUKEEL_WMMA_DETAIL_FAMILY 75
#endif

#else
#define GPUKEEL_WMMA_DETAIL_DEVICE inline
#define GPUKEEL_WMMA_DETAIL_BOTH inline
#ifndef GPUKEEL_WMMA_MODEL
#define GPUKEEL_WMMA_MODEL gfx906
#endif
#if GPUKEEL_WMMA_DETAIL_JOIN(GPUKEEL_WMMA_DETAIL_, GPUKEEL_WMMA_MODEL) + 0
#define GPUKEEL_WMMA_DETAIL_FAMILY GPUKEEL_WMMA_DETAIL_JOIN(GPUKEEL_WMMA_DETAIL_, GPUKEEL_WMMA_MODEL)
#else
#error \
    "gpukeel/wmma: GPUKEEL_WMMA_MODEL must be gfx900, gfx906, gfx908, gfx90a, gfx942, gfx950, gfx1010, gfx1030, gfx1100, gfx1201, sm_75 or sm_80"
#endif
#endif

// After an error, so that it stays the only one.
#ifndef GPUKEEL_WMMA_DETAIL_FAMILY
#define GPUKEEL_WMMA_DETAIL_FAMILY 900
#endif

#if GPUKEEL_WMMA_DETAIL_FAMILY >= 900 && GPUKEEL_WMMA_DETAIL_FAMILY < 1000 && GPUKEEL_WMMA_LANES + 0 != 32
#define GPUKEEL_WMMA_DETAIL_LANES 64
#else
#define GPUKEEL_WMMA_DETAIL_LANES 32
#endif

#if defined(GPUKEEL_WMMA_LANES) && GPUKEEL_WMMA_LANES + 0 != GPUKEEL_WMMA_DETAIL_LANES
#error "gpukeel/wmma: GPUKEEL_WMMA_LANES must be 32, or 64 on gfx9"
#elif GPUKEEL_WMMA_DETAIL_FAMILY >= 1000 && defined(__HIP__) && __clang_major__ >= 19
// It exists only with 32 lanes. The macro for the size of a wave is gone from newer compilers.
#if !__has_builtin(__builtin_amdgcn_ballot_w32)
#error "gpukeel/wmma: RDNA is supported with 32 lanes only; leave out -mwavefrontsize64"
#endif
#endif

// How many lanes share a row of A. 0 stands for matrix instructions.
#if defined(GPUKEEL_WMMA_SHARE) && GPUKEEL_WMMA_SHARE + 0 != 1 && GPUKEEL_WMMA_SHARE + 0 != 4 && \
    GPUKEEL_WMMA_SHARE + 0 != 8
#error "gpukeel/wmma: GPUKEEL_WMMA_SHARE must be 1, 4 or 8"
#define GPUKEEL_WMMA_DETAIL_SHARE 1
#elif defined(GPUKEEL_WMMA_SHARE) && (GPUKEEL_WMMA_DETAIL_FAMILY == 1030 || GPUKEEL_WMMA_DETAIL_FAMILY < 900)
#define GPUKEEL_WMMA_DETAIL_SHARE GPUKEEL_WMMA_SHARE
#elif GPUKEEL_WMMA_DETAIL_FAMILY == 1030
#define GPUKEEL_WMMA_DETAIL_SHARE 8
#elif GPUKEEL_WMMA_DETAIL_FAMILY == 80 || GPUKEEL_WMMA_DETAIL_FAMILY >= 1100 || \
    (GPUKEEL_WMMA_DETAIL_FAMILY >= 908 && GPUKEEL_WMMA_DETAIL_LANES == 64)
#define GPUKEEL_WMMA_DETAIL_SHARE 0
#else
#define GPUKEEL_WMMA_DETAIL_SHARE 1
#endif

// An inline namespace, so that files built for different models can be linked into one program. A GPU's must
// be the same in every pass of the compiler, as it can be part of a kernel's name.
#if defined(__HIP__) || defined(__CUDACC__)
#define GPUKEEL_WMMA_DETAIL_BUILD on_gpu
#else
#define GPUKEEL_WMMA_DETAIL_PASTE_BUILD(family, lanes, share) model_##family##_##lanes##_##share
#define GPUKEEL_WMMA_DETAIL_JOIN_BUILD(...) GPUKEEL_WMMA_DETAIL_PASTE_BUILD(__VA_ARGS__)
#define GPUKEEL_WMMA_DETAIL_BUILD                                                       \
  GPUKEEL_WMMA_DETAIL_JOIN_BUILD(GPUKEEL_WMMA_DETAIL_FAMILY, GPUKEEL_WMMA_DETAIL_LANES, \
                                 GPUKEEL_WMMA_DETAIL_SHARE)
#endif
#define GPUKEEL_WMMA_DETAIL_BEGIN \
  namespace gpukeel::wmma {       \
  inline namespace GPUKEEL_WMMA_DETAIL_BUILD {
#define GPUKEEL_WMMA_DETAIL_END \
  }                             \
  }

GPUKEEL_WMMA_DETAIL_BEGIN

// For device code. A GPU program's host code must ask the runtime, as it may be built for several GPUs.
inline constexpr std::uint32_t wave_size = GPUKEEL_WMMA_DETAIL_LANES;
// False where all products are made of vector instructions.
inline constexpr bool has_matrix_instructions = GPUKEEL_WMMA_DETAIL_SHARE == 0;

namespace detail {

using u32 = std::uint32_t;

enum class Family : u32 {
  sm_75 = 75,
  sm_80 = 80,
  gfx900 = 900,
  gfx906 = 906,
  gfx908 = 908,
  gfx90a = 910,
  gfx942 = 942,
  gfx950 = 950,
  gfx1010 = 1010,
  gfx1030 = 1030,
  gfx1100 = 1100,
  gfx1201 = 1201,
};

inline constexpr Family family{GPUKEEL_WMMA_DETAIL_FAMILY};
// gfx11 and gfx12 have no matrix instruction for f32, and eight rows in each lane.
inline constexpr u32 sharers = !has_matrix_instructions    ? GPUKEEL_WMMA_DETAIL_SHARE
                               : family >= Family::gfx1100 ? 8
                                                           : 1;
inline constexpr bool is_nvidia = family < Family::gfx900;
inline constexpr bool has_dots = family != Family::gfx900 && family != Family::gfx1010;

GPUKEEL_WMMA_DETAIL_BOTH constexpr u32 least(u32 a, u32 b) { return a < b ? a : b; }
GPUKEEL_WMMA_DETAIL_BOTH constexpr u32 most(u32 a, u32 b) { return a < b ? b : a; }
GPUKEEL_WMMA_DETAIL_BOTH constexpr u32 divided_up(u32 a, u32 b) { return (a + b - 1) / b; }

}  // namespace detail

GPUKEEL_WMMA_DETAIL_END
