// rocWMMA's macros, constants and main names.
#pragma once

#include "../../../wmma.hpp"

#if defined(__HIP__) || defined(__CUDACC__)
#define ROCWMMA_DEVICE __attribute__((device))
#define ROCWMMA_HOST __attribute__((host))
#define ROCWMMA_KERNEL __attribute__((global))
#else
#define ROCWMMA_DEVICE
#define ROCWMMA_HOST
#define ROCWMMA_KERNEL
#endif
#define ROCWMMA_HOST_DEVICE ROCWMMA_HOST ROCWMMA_DEVICE

// The host model is a device: programs leave their kernels empty for the host.
#if (defined(__HIP__) && !defined(__HIP_DEVICE_COMPILE__)) || \
    (!defined(__HIP__) && defined(__CUDACC__) && !defined(__CUDA_ARCH__))
#define ROCWMMA_ARCH_HOST 1
#else
#define ROCWMMA_ARCH_HOST 0
#endif

// Programs choose their wave size by these, so GFX9 stands for 64 lanes. The others may be taken as leave to
// call WMMA builtins, so only GPUs that have those get them.
#define ROCWMMA_WAVE64_MODE (!ROCWMMA_ARCH_HOST && GPUKEEL_WMMA_DETAIL_LANES == 64)
#define ROCWMMA_WAVE32_MODE (!ROCWMMA_ARCH_HOST && GPUKEEL_WMMA_DETAIL_LANES == 32)
#define ROCWMMA_ARCH_GFX9 ROCWMMA_WAVE64_MODE
#define ROCWMMA_ARCH_GFX11 (GPUKEEL_WMMA_DETAIL_FAMILY == 1100)
#define ROCWMMA_ARCH_GFX12 (GPUKEEL_WMMA_DETAIL_FAMILY == 1201)
#define ROCWMMA_ARCH_GFX908 (GPUKEEL_WMMA_DETAIL_FAMILY == 908)
#define ROCWMMA_ARCH_GFX90A (GPUKEEL_WMMA_DETAIL_FAMILY == 910)
#define ROCWMMA_ARCH_GFX942 (GPUKEEL_WMMA_DETAIL_FAMILY == 942)
#define ROCWMMA_ARCH_GFX94X ROCWMMA_ARCH_GFX942
#define ROCWMMA_ARCH_GFX950 (GPUKEEL_WMMA_DETAIL_FAMILY == 950)
#define ROCWMMA_BLOCK_DIM_16_SUPPORTED 1
#define ROCWMMA_BLOCK_DIM_32_SUPPORTED 1

namespace rocwmma {

// Name by name, as any that rocWMMA lacks could collide with a program's own.
using gpukeel::wmma::accumulator;
using gpukeel::wmma::apply_data_layout;
using gpukeel::wmma::apply_data_layout_t;
using gpukeel::wmma::apply_transpose;
using gpukeel::wmma::apply_transpose_t;
using gpukeel::wmma::applyDataLayout;
using gpukeel::wmma::ApplyDataLayout_t;
using gpukeel::wmma::applyTranspose;
using gpukeel::wmma::ApplyTranspose_t;
using gpukeel::wmma::col_major;
using gpukeel::wmma::fill_fragment;
using gpukeel::wmma::float16_t;
using gpukeel::wmma::float32_t;
using gpukeel::wmma::fragment;
using gpukeel::wmma::layout_t;
using gpukeel::wmma::load_matrix_coop_sync;
using gpukeel::wmma::load_matrix_sync;
using gpukeel::wmma::matrix_a;
using gpukeel::wmma::matrix_b;
using gpukeel::wmma::mem_col_major;
using gpukeel::wmma::mem_row_major;
using gpukeel::wmma::mma_sync;
using gpukeel::wmma::row_major;
using gpukeel::wmma::store_matrix_coop_sync;
using gpukeel::wmma::store_matrix_sync;
using gpukeel::wmma::synchronize_workgroup;
namespace fragment_scheduler = gpukeel::wmma::fragment_scheduler;

namespace Constants {
constexpr std::uint32_t AMDGCN_WAVE_SIZE = gpukeel::wmma::wave_size;
constexpr std::uint32_t AMDGCN_WAVE_SIZE_32 = 32;
constexpr std::uint32_t AMDGCN_WAVE_SIZE_64 = 64;
}  // namespace Constants

}  // namespace rocwmma
