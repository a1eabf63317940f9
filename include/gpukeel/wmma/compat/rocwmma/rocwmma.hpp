// gpukeel's wave-matrix header under rocWMMA's names. Put this folder's parent on the include path.
#pragma once

// Programs count on rocWMMA to bring HIP's headers. Where there are none, they are not needed.
#if defined(__CLANG_HIP_RUNTIME_WRAPPER_INCLUDED__) || defined(HIP_INCLUDE_HIP_HIP_RUNTIME_H)
#include <hip/hip_runtime.h>
// These two need the one above.
#include <hip/hip_bfloat16.h>
#include <hip/hip_fp16.h>
#define GPUKEEL_WMMA_DETAIL_HAS_HIP_HEADERS
#endif

#include "../../wmma.hpp"
#include "internal/constants.hpp"
#include "internal/mapping_util.hpp"
#include "internal/type_traits.hpp"
