#include "base/deadline.hpp"

#include <future>
#include <stdexcept>
#include <thread>

#include "support/unit.hpp"

namespace keel {

using namespace std::chrono_literals;

TEST(Deadlines, StuckJobsCostOnlyThemselves) {
  std::promise<void> release;
  const auto results = within(300ms, 40, [released = release.get_future().share()](std::size_t i) {
    if (i % 2 == 0) released.wait();
    return i;
  });
  for (std::size_t i = 0; i < results.size(); ++i) {
    EXPECT_EQ(results[i], i % 2 == 0 ? std::nullopt : std::optional(i));
  }
  EXPECT_TRUE(jobs_are_stuck());
  release.set_value();
  while (jobs_are_stuck()) std::this_thread::sleep_for(1ms);
}

TEST(Deadlines, WithoutOneJobsStayOnTheCallersThread) {
  const auto thread = [] { return std::this_thread::get_id(); };
  EXPECT_EQ(within(std::nullopt, thread), thread());
  EXPECT_NE(within(1h, thread), thread());
}

TEST(Deadlines, AJobsExceptionReachesTheCaller) {
  EXPECT_THROW(within(1h, []() -> int { throw std::runtime_error("x"); }), std::runtime_error);
}

}  // namespace keel
