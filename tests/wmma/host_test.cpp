// The host model as a tool: what it reports, and the keywords that it gives.
#include <bit>
#include <cmath>

#include "support/unit.hpp"

// Last, for its macros.
#include "../../include/gpukeel/wmma/keywords.hpp"
#include "../../include/gpukeel/wmma/wmma.hpp"

namespace gpukeel::wmma {

using Sums = fragment<accumulator, 16, 16, 16, float, row_major>;

template <class Kernel>
std::string complaint_about(dim3 block, Kernel kernel) {
  try {
    launch(1, block, kernel);
  } catch (const kernel_error& error) {
    return error.what();
  }
  return "none";
}

TEST(HostModel, NamesACallThatSomeLanesMiss) {
  static float memory[256];
  const auto load_below = [](unsigned limit) {
    return [limit] {
      Sums sums;
      if (threadIdx.x < limit) load_matrix_sync(sums, memory, 16);
      __syncthreads();
    };
  };
  EXPECT_THAT(complaint_about(128, load_below(100)), testing::HasSubstr("only 36 of the 64 lanes of wave 1"));
  EXPECT_THAT(complaint_about(32, load_below(32)), testing::HasSubstr("only 32 of the 64 lanes of wave 0"));
  EXPECT_EQ(complaint_about(128, load_below(64)), "none");
}

TEST(HostModel, RefusesWhatAGpuWould) {
  EXPECT_THAT(complaint_about({65536, 65536}, [] {}), testing::HasSubstr("1 to 1024 threads"));
  EXPECT_THAT(complaint_about(1, [] { launch(1, 1, [] {}); }), testing::HasSubstr("may not launch"));
  EXPECT_THROW(launch(0, 1, [] {}), kernel_error);
  EXPECT_THROW(synchronize_workgroup(), kernel_error);
  EXPECT_THROW(launch(1, 64, [] { throw std::out_of_range(""); }), std::out_of_range);
}

TEST(HostModel, AMissingBarrierGivesAWrongResult) {
  for (const bool with_barrier : {true, false}) {
    int flag = 0;
    int seen = -1;
    launch(1, 128, [&] {
      if (threadIdx.x == 64) flag = 1;
      with_barrier ? __syncthreads() : static_cast<void>(__shfl(0, 0));
      if (threadIdx.x == 0) seen = flag;
    });
    EXPECT_EQ(seen, with_barrier ? 1 : 0);
  }
}

TEST(HostModel, EachThreadRunsOnceWithItsCoordinates) {
  std::vector<int> visits(std::size_t{24} * 30);
  launch({2, 3, 4}, {5, 2, 3}, [&] {
    const unsigned group = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    if (threadIdx.x > 0) __syncthreads();  // Threads that have ended are not waited for.
    ++visits.at(((group * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x);
  });
  EXPECT_THAT(visits, testing::Each(1));
}

TEST(HostModel, ShufflesStayWithinTheirWidth) {
  launch(1, 128, [] {
    const auto own = static_cast<int>(threadIdx.x);
    EXPECT_EQ(__shfl(own, 3), own / 64 * 64 + 3);
    EXPECT_EQ(__shfl(own, 19, 16), own / 16 * 16 + 3);
    EXPECT_EQ(__shfl_xor(own, 33), own ^ 33);
    EXPECT_EQ(__shfl_down(own, 5, 32), own % 32 < 27 ? own + 5 : own);
  });
}

TEST(Bfloat, HasLimits) {
  using Limits = std::numeric_limits<bfloat16_t>;
  EXPECT_EQ(float{Limits::lowest()}, -0x1.fep127F);
  EXPECT_EQ(float{Limits::min()}, std::numeric_limits<float>::min());
  EXPECT_EQ(float{Limits::epsilon()}, 1.0F / 128);
  EXPECT_TRUE(std::isinf(float{Limits::infinity()}) && std::isnan(float{Limits::quiet_NaN()}));
}

TEST(Bfloat, RoundsToEvenAndKeepsNan) {
  EXPECT_EQ(float{bfloat16_t(257)}, 256);
  EXPECT_EQ(float{bfloat16_t(259)}, 260);
  EXPECT_EQ(float{bfloat16_t(-257.01F)}, -258);
  EXPECT_TRUE(std::isinf(float{bfloat16_t(3.4e38F)}));
  EXPECT_TRUE(std::isnan(float{bfloat16_t(std::bit_cast<float>(0x7f800001))}));
}

}  // namespace gpukeel::wmma
