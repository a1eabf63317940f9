#include "energy/firmware.hpp"
#include "support/unit.hpp"

namespace keel::energy::simulation {

TEST(SimulatedFirmware, TheTruthIsWithinTheBoundsAndGoodSensorsGiveTightOnes) {
  constexpr unsigned cases = 1000;
  unsigned covered = 0;
  unsigned tight = 0;
  double worst_counter = 0, worst_power = 0, widest = 0;
  for (unsigned seed = 0; seed < cases; ++seed) {
    const Case one = random_case(seed);
    const auto [truth, tally] = simulate(one);
    const Bounded energy = tally.bounded().value();
    ASSERT_GT(energy.joules, 0) << seed;
    covered += energy.low <= truth && truth <= energy.high ? 1 : 0;
    // While a GPU does not answer at all, no bound can be tight.
    if (one.seconds < 2 || truth / one.seconds < 50 || one.period > 0.01 || one.smoothing >= 0.05 ||
        one.defect == Defect::outage) {
      continue;
    }
    ++tight;
    double& worst = tally.method() == Method::counter ? worst_counter : worst_power;
    worst = std::max(worst, std::abs(energy.joules / truth - 1));
    widest = std::max({widest, 1 - energy.low / truth, energy.high / truth - 1});
  }
  EXPECT_GE(covered, cases * 99 / 100);
  EXPECT_GT(tight, 200U);
  EXPECT_LT(worst_counter, 0.02);
  EXPECT_LT(worst_power, 0.03);
  EXPECT_LT(widest, 0.1);
  std::cout << formatted(
      "{} of {} covered; of {} good sensors: counter {:.2f}%, power {:.2f}%, bounds {:.1f}%\n", covered,
      cases, tight, 100 * worst_counter, 100 * worst_power, 100 * widest);
}

TEST(SimulatedFirmware, TheMethodSaysWhatServed) {
  using enum Defect;
  for (const auto& [defect, method] : {std::pair{none, Method::counter},
                                       {wraps, Method::counter},
                                       {stuck, Method::power},
                                       {zero, Method::power},
                                       {unknown_scale, Method::power},
                                       {wrong_scale, Method::power},
                                       {stalls, Method::mixed},
                                       {pauses, Method::mixed},
                                       {resets, Method::mixed}}) {
    const Tally tally = simulate({.defect = defect, .counter_unit = 0.001, .scale = 2}).tally;
    EXPECT_EQ(tally.method(), method) << static_cast<int>(defect);
    EXPECT_EQ(tally.wrapped, defect == wraps);
  }
}

TEST(SimulatedFirmware, OnlyTheStalledStretchFallsBack) {
  const Tally tally = simulate({.defect = Defect::pauses, .seconds = 10}).tally;
  ASSERT_EQ(tally.fallbacks.size(), 1U);
  EXPECT_NEAR(tally.fallbacks[0].from, 5.5, 0.05);
  EXPECT_NEAR(tally.fallbacks[0].to, 6.2, 0.05);
}

TEST(SimulatedFirmware, ABurstShorterThanTheCountersStepIsMeasured) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    const auto [truth, tally] = simulate({.idle_watts = 120,
                                          .busy_watts = 700,
                                          .start = 1,
                                          .seconds = 0.05,
                                          .period = 0.1,
                                          .spotty = true,
                                          .seed = seed});
    EXPECT_EQ(tally.method(), Method::counter);
    EXPECT_NEAR(tally.bounded()->joules, truth, 0.15 * truth) << seed;
  }
}

TEST(SimulatedFirmware, AMeterThatStartsLateGivesWiderBounds) {
  const auto width = [](double lead) {
    const Bounded energy = simulate({.seconds = 0.5, .lead = lead, .period = 0.1}).tally.bounded().value();
    return energy.high - energy.low;
  };
  EXPECT_GT(width(0), width(0.5));
}

TEST(Ledgers, AWeekNeedsNoMoreMemoryThanAMinute) {
  constexpr double week = 7 * 86400;
  constexpr double interval = 0.2;
  Ledger ledger({Traits{}});
  const WindowId id = ledger.begin("", 0);
  std::size_t most_held = 0;
  for (int i = 0; i <= week / interval; ++i) {
    const double time = i * interval;
    // The counter stalls for a minute in every ten.
    const double counted = 100 * (std::floor(time / 600) * 540 + std::min(std::fmod(time, 600), 540.0));
    ledger.add(0, {time, 0, 100, counted + 0.5});
    most_held = std::max(most_held, ledger.samples_held());
  }
  const Tally tally = ledger.result(id, week)->tallies[0];
  EXPECT_LT(most_held, 10 / interval);
  EXPECT_LE(tally.fallbacks.size(), 256U);
  EXPECT_NEAR(tally.bounded()->joules, 100 * week, 0.001 * 100 * week);
}

// Ten seconds of sample(time), or of nothing where it gives none.
template <class Make>
Tally tally_of(Make sample) {
  Ledger ledger({Traits{300}});
  const WindowId id = ledger.begin("", 1);
  ledger.end(id, 11);
  for (int i = 0; i < 1200; ++i) {
    if (const std::optional<Sample> one = sample(i / 100.0)) ledger.add(0, *one);
  }
  return ledger.result(id, 12)->tallies[0];
}

// 40 W, and 240 W from 4 s to 8 s: 1200 J in the window.
double joules_of_a_plateau(double time) { return 1000.5 + 40 * time + 200 * std::clamp(time - 4, 0.0, 4.0); }

TEST(Ledgers, TheCounterBridgesAGap) {
  const Tally tally = tally_of([](double time) {
    return time > 3.9 && time < 8.1 ? std::nullopt
                                    : std::optional(Sample{time, 0, 40, joules_of_a_plateau(time)});
  });
  EXPECT_EQ(tally.method(), Method::counter);
  EXPECT_NEAR(tally.bounded()->joules, 1200, 5);
}

TEST(Ledgers, TheBoundsAllowForAFrozenPowerReading) {
  EXPECT_GE(
      tally_of([](double time) { return Sample{time, 0, 40, joules_of_a_plateau(time)}; }).bounded()->high,
      1200);
}

TEST(Ledgers, AStallWithNoPowerIsUnknownTimeNotZero) {
  const Tally tally = tally_of(
      [](double time) { return Sample{time, 0, {}, 0.5 + 200 * (time - std::clamp(time - 4, 0.0, 4.0))}; });
  EXPECT_NEAR(tally.unknown_seconds, 4, 0.1);
  EXPECT_NEAR(tally.bounded()->joules, 2000, 20);
}

TEST(Ledgers, ASmallLastingDifferenceWidensTheBounds) {
  EXPECT_GE(tally_of([](double time) { return Sample{time, 0, 200, 0.5 + 184 * time}; }).bounded()->high,
            2000);
}

TEST(Ledgers, ANapAddsToTheHighBoundOnly) {
  Ledger ledger({Traits{}});
  const WindowId id = ledger.begin("", 0);
  for (int i = 0; i <= 300; ++i) {
    ledger.add(0,
               i > 100 && i < 200 ? Sample{i / 100.0, 0, {}, {}, Why::asleep} : Sample{i / 100.0, 0, 20.5});
  }
  const Tally tally = ledger.result(id, 3)->tallies[0];
  EXPECT_NEAR(tally.asleep_seconds, 1, 0.02);
  EXPECT_NEAR(tally.bounded()->joules, 41, 0.5);
  EXPECT_GE(tally.bounded()->high, 61);
}

}  // namespace keel::energy::simulation
