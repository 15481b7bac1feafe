// The growth model on series without ages. Time is given to it, so a week takes no longer than 3 s.

#include "analyze/growth/growth.h"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <random>

namespace memwhy {
namespace {

constexpr int kSeeds = 100;
constexpr double kWeek = 7 * 86400;

using Random = std::mt19937;
// MiB, at a share of the run.
using Shape = std::function<double(double, Random&)>;

double between(Random& random, double low, double high) {
  return std::uniform_real_distribution(low, high)(random);
}

Bytes bytes(double mebibytes) { return static_cast<Bytes>(mebibytes * kMiB); }

class GrowthTest : public testing::TestWithParam<Seconds> {
 protected:
  // Readings come at uneven times, as the recorder takes them.
  static std::optional<Growth> judge(const Shape& shape, int seed, double turnover = 0) {
    const Seconds duration = GetParam();
    const Seconds pace = std::max(0.08, duration / 600);
    Random random(seed);
    Series series;
    Bytes before = 0;
    for (Seconds now = pace; now < duration;) {
      const Bytes level = bytes(shape(now / duration, random));
      const Bytes fresh = std::max(level - before, bytes(turnover * pace / duration));
      series.push_back({now, std::min(before, level), std::max(before, level), fresh});
      before = level;
      now += pace * between(random, 0.75, 1.25);
    }
    return find_growth(series, {.ended = true, .urgent = 1024 * kMiB});
  }

  static void expect_growth(const Shape& shape, double mebibytes, double tolerance = 0.15) {
    for (int seed = 0; seed < kSeeds; ++seed) {
      const Growth growth = judge(shape, seed).value_or(Growth{});
      ASSERT_NEAR(static_cast<double>(growth.bytes) / kMiB, mebibytes, mebibytes * tolerance)
          << "seed " << seed;
    }
  }

  static void expect_no_finding(const Shape& shape, double turnover = 0) {
    for (int seed = 0; seed < kSeeds; ++seed) {
      ASSERT_LT(judge(shape, seed, turnover).value_or(Growth{}).bytes, 16 * kMiB)
          << "seed " << seed;
    }
  }
};

INSTANTIATE_TEST_SUITE_P(FromSecondsToAWeek, GrowthTest, testing::Values(8, 60, 3600, kWeek));

TEST_P(GrowthTest, ALeakHasItsSizeAndRate) {
  const Shape leak = [](double time, Random&) { return 300 * time; };
  expect_growth(leak, 300, 0.05);
  const Growth growth = judge(leak, 0).value_or(Growth{});
  EXPECT_NEAR(growth.per_second * GetParam() / kMiB, 300, 10);
  EXPECT_FALSE(growth.jumps);
}

TEST_P(GrowthTest, ALeakAfterAWarmUpLeavesItOut) {
  expect_growth([](double time, Random&) { return std::min(time * 40'000, 2000.0) + 100 * time; },
                100, 0.4);
}

TEST_P(GrowthTest, ALeakThatStartsLate) {
  expect_growth([](double time, Random&) { return 500 + std::max(0.0, time - 0.6) * 500; }, 200);
}

TEST_P(GrowthTest, ASlowLeakUnderSwings) {
  expect_growth(
      [](double time, Random& random) {
        return 40 * time + (random() % 2 == 0 ? 0 : between(random, 0, 200));
      },
      40, 0.4);
}

TEST_P(GrowthTest, ALeakThatIsFreedAtTeardown) {
  expect_growth([](double time, Random&) { return time < 0.9 ? 300 * time : 0; }, 270);
}

TEST_P(GrowthTest, JumpsAreRecognised) {
  const Growth growth =
      judge([](double time, Random&) { return 7 * std::floor(time * 8); }, 0).value_or(Growth{});
  const Jumps jumps = growth.jumps.value_or(Jumps{});
  EXPECT_EQ(jumps.size, 7 * kMiB);
  EXPECT_NEAR(jumps.period / GetParam(), 1.0 / 8, 0.01);
}

TEST_P(GrowthTest, WarmUpsInBurstsAreNot) {
  expect_no_finding(
      [](double time, Random&) { return 400 + (time > 0.1 ? 800 : 0) + (time > 0.7 ? 300 : 0); });
}

TEST_P(GrowthTest, ABufferThatFillsIsNot) {
  for (const double full : {0.1, 0.5, 0.8}) {
    expect_no_finding([=](double time, Random&) { return 300 * std::min(time / full, 1.0); },
                      300 / full);
  }
}

TEST_P(GrowthTest, LoadingAndThenWorkingIsNot) {
  expect_no_finding([](double time, Random&) { return 900 * std::min(time / 0.7, 1.0); });
}

TEST_P(GrowthTest, ACacheThatSaturatesIsNot) {
  for (const double speed : {3, 5, 10}) {
    expect_no_finding([=](double time, Random&) { return 4000 * -std::expm1(-speed * time); });
  }
}

TEST_P(GrowthTest, EpochsThatResetAreNot) {
  for (const double epochs : {1.99, 2.9, 3.5, 7.95, 40.0}) {
    expect_no_finding([=](double time, Random&) { return 2000 * std::fmod(time * epochs, 1); });
  }
}

TEST_P(GrowthTest, NoiseIsNot) {
  expect_no_finding([](double, Random& random) { return between(random, 100, 2000); });
  expect_no_finding(
      [](double, Random& random) { return std::normal_distribution(1000.0, 20.0)(random); });
}

TEST(Growth, AFewUnevenReadingsAfterOneLargeAllocationAreEnough) {
  Series series;
  Bytes level = 330;
  for (int at = 1; at <= 40; ++at) {
    if (at % 3 == 0 && at % 7 != 0) level = 330 + 12 * at;
    series.push_back({at * 0.1, level * kMiB, level * kMiB});
  }
  EXPECT_NEAR(find_growth(series, {}).value_or(Growth{}).per_second / kMiB, 120, 15);
}

TEST(Growth, ThreeSecondsAreEnough) {
  Series series;
  for (int at = 1; at <= 37; ++at) series.push_back({at * 0.08, (at - 1) * kMiB, at * kMiB, kMiB});
  EXPECT_TRUE(find_growth(series, {}));
  EXPECT_FALSE(find_growth(std::span(series).first(20), {}));
}

TEST(Growth, AWarmUpIsNotStillGoingBecauseTheDeepestTroughComesLate) {
  Series series;
  for (int at = 1; at <= 400; ++at) {
    const Bytes trough = at == 320 ? 210 : 230;
    const Bytes swinging = at % 20 == 0 ? trough : 260;
    const Bytes level = (at < 120 ? 2L * at : swinging) * kMiB;
    series.push_back({at * 0.1, level, level, level});
  }
  EXPECT_FALSE(find_growth(series, {}));
}

TEST(Growth, TheFallFromASpikeNearTheEndIsNoTeardown) {
  Series series;
  for (int at = 1; at <= 50; ++at) {
    const Bytes level = (at == 37 ? 3 : 2) * at * kMiB;  // A copy is made beside the original.
    series.push_back({at * 0.08, level, level, level});
  }
  const Growth growth = find_growth(series, {.ended = true}).value_or(Growth{});
  EXPECT_NEAR(static_cast<double>(growth.bytes) / kMiB, 100, 4);
}

TEST(Growth, TheLastMinutesOfAWeekCountOnlyIfTheyAreLarge) {
  const auto week_ending_with = [](Bytes each_second) {
    Series series{{1, 0, kGiB}, {kWeek, kGiB, kGiB}};
    for (int second = 1; second <= 120; ++second)
      series.push_back(
          {kWeek + second, kGiB + (second - 1) * each_second, kGiB + second * each_second});
    return find_growth(series, {.urgent = kGiB});
  };
  EXPECT_FALSE(week_ending_with(kMiB));
  EXPECT_NEAR(week_ending_with(50 * kMiB).value_or(Growth{}).per_second / kMiB, 50, 2);
}

}  // namespace
}  // namespace memwhy
