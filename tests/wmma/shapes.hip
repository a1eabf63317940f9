// A product in each type and shape, whose instructions the tests read.
#include <rocwmma/rocwmma.hpp>

using namespace rocwmma;

template <class In, class Out, unsigned Side, unsigned K>
ROCWMMA_KERNEL __attribute__((amdgpu_flat_work_group_size(1, 256))) void product(const In* a, const In* b,
                                                                                 Out* c, unsigned n) {
  fragment<matrix_a, Side, Side, K, In, row_major> left;
  fragment<matrix_b, Side, Side, K, In, col_major> right;
  fragment<accumulator, Side, Side, K, Out> sum;
  fill_fragment(sum, 0);
  load_matrix_sync(left, a, n);
  load_matrix_sync(right, b, n);
  mma_sync(sum, left, right, sum);
  store_matrix_sync(c, sum, n, mem_row_major);
}

#define PRODUCT(In, Out, Side, K) \
  template ROCWMMA_KERNEL void product<In, Out, Side, K>(const In*, const In*, Out*, unsigned)

PRODUCT(float16_t, float, 16, 16);
PRODUCT(float16_t, float16_t, 16, 32);
PRODUCT(float16_t, float, 32, 8);
PRODUCT(bfloat16_t, float, 16, 16);
PRODUCT(bfloat16_t, bfloat16_t, 32, 16);
PRODUCT(int8_t, int, 16, 64);
PRODUCT(int8_t, int, 32, 16);
PRODUCT(float, float, 16, 4);
PRODUCT(float, float, 32, 2);
