#include "energy/running_total.hpp"
#include "support/unit.hpp"
#include "watch/rest.hpp"

namespace keel::watch {

TEST(Rest, IsDueAfterTwoIdleSecondsInARow) {
  Rest rest;
  EXPECT_FALSE(rest.is_due(0, true));
  EXPECT_FALSE(rest.is_due(1.9, true));
  EXPECT_FALSE(rest.is_due(2, false));
  EXPECT_FALSE(rest.is_due(3, true));
  EXPECT_TRUE(rest.is_due(5, true));
}

TEST(Rest, AGpuThatCannotSleepIsAskedEveryTenSeconds) {
  Rest rest;
  rest.is_due(0, true);
  rest.begin(2, std::nullopt);
  EXPECT_FALSE(rest.is_resting());
  EXPECT_FALSE(rest.is_due(11.9, true));
  EXPECT_TRUE(rest.is_due(12, true));
}

TEST(Rest, VainOnesGrowRareUntilTheGpuSleeps) {
  Rest rest;
  double now = 0;
  for (const double pause : {60, 120, 240, 480, 960, 960}) {
    rest.begin(now, 8);
    rest.check(now + 7.9, false);
    EXPECT_TRUE(rest.is_resting());
    rest.check(now += 8, false);
    EXPECT_FALSE(rest.is_resting());
    rest.is_due(now, true);
    EXPECT_FALSE(rest.is_due(now + pause - 1, true)) << pause;
    EXPECT_TRUE(rest.is_due(now += pause, true)) << pause;
  }
  rest.begin(now, 8);
  rest.check(now + 5, true);
  EXPECT_FALSE(rest.is_resting());
  rest.is_due(now + 5, true);
  EXPECT_TRUE(rest.is_due(now + 7, true));
}

TEST(RunningTotal, BridgesAShortGapAndAdmitsALongOne) {
  for (const auto& [gap, joules, unmeasured] : {std::array{4.0, 800.0, 0.0}, {6.0, 400.0, 6.0}}) {
    energy::RunningTotal total({});
    for (const double start : {0.0, 2 + gap}) {
      for (int step = 0; step <= 20; ++step) total.add({.time = start + step / 10.0, .watts = 100});
    }
    EXPECT_NEAR(total.state()->joules, joules, 1) << gap;
    EXPECT_NEAR(total.state()->unmeasured_seconds, unmeasured, 0.01) << gap;
  }
}

TEST(RunningTotal, BeginsWithTheFirstSampleThatTellsSomething) {
  energy::RunningTotal total({});
  total.add({.time = 0, .why = Why::timed_out});
  EXPECT_FALSE(total.state());
  total.add({.time = 9, .why = Why::asleep});
  EXPECT_TRUE(total.state()->asleep);
  EXPECT_EQ(total.state()->unmeasured_seconds, 0);
}

}  // namespace keel::watch
