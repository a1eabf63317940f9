// A program as it is written for rocWMMA, in the dialect of 1.x: c = a x b through LDS, by four waves.
#include <rocwmma/rocwmma.hpp>
#include <rocwmma/rocwmma_coop.hpp>
#include <rocwmma/rocwmma_transforms.hpp>
// After them, as they must not need it.
#include <gpukeel/wmma/keywords.hpp>

using namespace rocwmma;

constexpr uint32_t side = 32, depth = 16;
constexpr int wave_size = 7;       // A name of the program's own.
using __nv_bfloat16 = bfloat16_t;  // As code from CUDA has it.
using Shared = fragment<matrix_b, side, side, depth, float16_t, row_major>;
using Turned = ApplyDataLayout_t<ApplyTranspose_t<Shared>, row_major>;
using Mapping = MappingUtil<16, 16, float32_t, row_major>;

static_assert(GetIOShape_t<Shared>::BlockHeight == depth && GetIOShape_t<Turned>::BlockHeight == side);
static_assert(GetDataLayout_t<Turned>::fromMatrixCoord(make_coord2d(2, 3) * make_coord2d(2, 1), 10) == 43);
static_assert(ceilDiv(33U, side) == 2 && Log2<side>::value == 5 &&
              is_same_v<GetDataType_t<Shared>, float16_t>);
static_assert(static_cast<float>(std::numeric_limits<float16_t>::epsilon()) == 1.0F / 1024);
static_assert(wave_size == 7 && std::numeric_limits<bfloat16_t>::digits == 8);
#ifdef __HIP__
static_assert(std::numeric_limits<hfloat16_t>::digits == 11);
ROCWMMA_KERNEL void lowest(bfloat16_t* brain, hfloat16_t* half) {
  *brain = std::numeric_limits<bfloat16_t>::lowest();
  *half = std::numeric_limits<hfloat16_t>::lowest();
}
#endif
#if ROCWMMA_ARCH_GFX9
static_assert(Constants::AMDGCN_WAVE_SIZE == Constants::AMDGCN_WAVE_SIZE_64);
#elif !ROCWMMA_ARCH_HOST
static_assert(Constants::AMDGCN_WAVE_SIZE == Constants::AMDGCN_WAVE_SIZE_32);
#endif

ROCWMMA_KERNEL void ported(const float16_t* a, const float16_t* b, float32_t* c, uint32_t size) {
  __shared__ float16_t staged[side * depth];
  const auto corner = Mapping::matrixCoord();
  const uint32_t wave = get<0>(Mapping::waveCoord()) * 2 + get<1>(Mapping::waveCoord());
  auto sum = fragment<accumulator, 16, 16, depth, float32_t>();
  for (uint32_t k = 0; k < size && !ROCWMMA_ARCH_HOST; k += depth) {
    Shared part;
    load_matrix_coop_sync<4>(part, Mapping::dataCoord(b, make_coord2d(k, blockIdx.y * side), size), size,
                             wave);
    store_matrix_coop_sync<4>(staged, applyDataLayout<row_major, 4>(applyTranspose(part)), depth, wave);
    synchronize_workgroup();
    fragment<matrix_a, 16, 16, depth, float16_t, row_major> left, right;
    load_matrix_sync(left, Mapping::dataCoord(a, make_coord2d(get<0>(corner), k), size), size);
    load_matrix_sync(right, staged + size_t{get<1>(corner) % side} * depth, depth);
    mma_sync(sum, left, applyTranspose(right), sum);
    synchronize_workgroup();
  }
  store_matrix_sync(Mapping::dataCoord(c, size), sum, size, mem_row_major);
}

#ifndef __HIP__
int main() {
  constexpr uint32_t size = 64;
  static float16_t a[size * size], b[size * size];
  static float32_t c[size * size];
  for (uint32_t i = 0; i < size * size; ++i) {
    a[i] = convert<float16_t>(i * 7 % 11);
    b[i] = convert<float16_t>(i * 5 % 13);
  }
  gpukeel::wmma::launch(dim3(2, 2), dim3(2 * Constants::AMDGCN_WAVE_SIZE, 2), ported, a, b, c, size);
  for (uint32_t i = 0; i < size * size; ++i) {
    for (uint32_t k = 0; k < size; ++k) {
      c[i] -= convert<float>(a[i / size * size + k]) * convert<float>(b[k * size + i % size]);
    }
    if (c[i] != 0) return 1;
  }
}
#endif
