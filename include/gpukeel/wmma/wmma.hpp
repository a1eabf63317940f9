// Wave-matrix fragments for AMD and NVIDIA GPUs, with or without matrix instructions, and for the host.
// Header-only C++17. docs/wmma.md is the manual. Names in `detail` and GPUKEEL_WMMA_DETAIL_* may change.
#pragma once

#include "cooperative.hpp"
#include "fragment.hpp"
#include "transforms.hpp"
