// Wave-matrix fragments for AMD and NVIDIA GPUs, with or without matrix instructions, and for the host.
// Header-only C++17. docs/wmma.md is the manual. What it does not name may change.
#pragma once

#include "cooperative.hpp"
#include "fragment.hpp"
#include "transforms.hpp"
