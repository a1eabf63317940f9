// Each platform gives the same few primitives:
//   thread_index, block_index, block_extent, grid_extent, lane
//   barrier, keep_in_step, around_store, shuffle
//   read_run, write_run     a copy of 1 to 16 bytes
//   SharedWord              a word of A, and its products with those of the lanes that share it
//   Instruction             a matrix instruction
#pragma once

#include "target.hpp"

#if defined(__HIP__)
#include "amd_instructions.hpp"
#include "amd_lanes.hpp"
#elif defined(__CUDACC__)
#include "nvidia_instructions.hpp"
#include "nvidia_lanes.hpp"
#else
#include "model_instructions.hpp"
#include "model_lanes.hpp"
#endif
