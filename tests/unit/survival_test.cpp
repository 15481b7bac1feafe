// The growth model on simulated blocks, whose ages are known. growth_test.cpp has series without.

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <random>

#include "analyze/growth/batches.h"
#include "analyze/growth/growth.h"
#include "model/thinning.h"

namespace memwhy {
namespace {

constexpr int kSeeds = 50;

// One line of a process, read as the recorder reads it.
class Line {
 public:
  explicit Line(int seed) : random(seed) {}

  std::mt19937 random;
  std::optional<int64_t> steps;
  double share_of_late_readings = 0;
  size_t several = growth::kSeveral;

  double between(double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
  }

  void allocate(double mebibytes) {
    live_.push_back({static_cast<Bytes>(mebibytes * kMiB), series_.size()});
  }
  void free(size_t index) {
    const auto [bytes, born] = live_[index];
    live_.erase(live_.begin() + static_cast<ptrdiff_t>(index));
    if (born < series_.size())
      deaths_.push_back({.born = static_cast<int64_t>(born), .bytes = bytes});
  }
  [[nodiscard]] size_t blocks() const { return live_.size(); }

  // The process works for one share of that time, waits for a processor for another, and sleeps.
  void pass(Seconds time, double busy, double waiting = 0) {
    for (const Seconds end = now_ + time; now_ < end;) {
      const Seconds step = std::min(end, next_reading_) - now_;
      now_ = std::min(end, next_reading_);
      work_ += step * busy;
      waited_ += step * waiting;
      if (now_ == next_reading_) read();
    }
  }
  void step(Seconds time) {
    pass(time, 1);
    steps = steps.value_or(0) + 1;
  }

  [[nodiscard]] Growth climb() const {
    return find_climb(series_, freed_, criteria()).value_or(kNone);
  }
  [[nodiscard]] double leak() const {
    const Growth found = climb();
    return found.trend == Trend::kGrows ? static_cast<double>(found.bytes) / kMiB : 0;
  }
  [[nodiscard]] double batch() const {
    Conditions unused;
    return static_cast<double>(
               find_batches(series_, freed_, criteria(), &unused).value_or(kNone).bytes) /
           kMiB;
  }

 private:
  static constexpr Growth kNone{.trend = Trend::kReleased};

  [[nodiscard]] GrowthCriteria criteria() const {
    GrowthCriteria all{.clocks = &clocks_};
    all.several = several;
    return all;
  }

  void read() {
    const size_t id = series_.size();
    Bytes level = 0;
    for (const auto& [bytes, born] : live_) level += bytes;
    const Bytes before = series_.empty() ? 0 : series_.back().last;
    series_.push_back({now_, std::min(before, level), std::max(before, level), 0, level});
    group_by_age(deaths_, static_cast<int64_t>(id));
    for (const Death& death : std::exchange(deaths_, {}))
      freed_.push_back({static_cast<size_t>(death.born), id, death.bytes});
    clocks_.add({now_, work_, now_ - work_ - waited_, steps});
    next_reading_ = now_ + between(0.075, 0.125);
    if (share_of_late_readings > 0 && between(0, 1) < share_of_late_readings) next_reading_ += 0.5;
  }

  std::deque<std::pair<Bytes, size_t>> live_;
  std::vector<Death> deaths_;
  Series series_;
  std::vector<Freed> freed_;
  Clocks clocks_;
  Seconds now_ = 0;
  Seconds work_ = 0;
  Seconds waited_ = 0;
  Seconds next_reading_ = 0.1;
};

template <typename Job>
void for_each_seed(Job job) {
  for (int seed = 0; seed < kSeeds && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Line line(seed);
    job(line);
  }
}

// Bursts of requests, and then a long idle spell. It returns the number of requests.
template <typename Handler>
int serve(Line& line, Handler handle) {
  int requests = 0;
  for (int burst = 0; burst < 8; ++burst) {
    for (auto left = static_cast<int>(line.between(20, 100)); left > 0; --left, ++requests) {
      handle();
      line.pass(0.005, 1);
    }
    line.pass(line.between(0.5, 2), 0.001);
  }
  line.pass(30, 0.001);
  return requests;
}

TEST(Survival, AServerThatLeakedAndIsIdleStillLeaks) {
  for_each_seed([](Line& line) {
    const int requests = serve(line, [&] { line.allocate(1); });
    EXPECT_NEAR(line.leak(), requests, requests * 0.3);
  });
}

TEST(Survival, LateReadingsDoNotMakeAnEvenLeakSlowDown) {
  for (const double share : {0.1, 0.3, 0.5}) {
    SCOPED_TRACE(share);
    for_each_seed([share](Line& line) {
      line.share_of_late_readings = share;
      for (int item = 0; item < 130; ++item) {
        line.allocate(1);
        line.pass(0.03, 0.03);
      }
      EXPECT_EQ(line.climb().trend, Trend::kGrows);
      EXPECT_NEAR(line.climb().per_second / kMiB, 1 / 0.03, 2);
    });
  }
}

TEST(Survival, AnIdleSpellDoesNotAgeAWindowOfRecentRequests) {
  for_each_seed([](Line& line) {
    serve(line, [&] {
      line.allocate(1);
      if (line.blocks() > 120) line.free(0);
    });
    EXPECT_EQ(line.leak(), 0);
  });
}

TEST(Survival, ALeakIsSeenThroughAWindowTenTimesItsSize) {
  for_each_seed([](Line& line) {
    size_t leaked = 0;
    for (int step = 0; step < 1000; ++step) {
      line.allocate(4);
      if (line.blocks() - leaked > 200) step % 40 == 0 ? void(++leaked) : line.free(leaked);
      line.step(0.03);
    }
    EXPECT_NEAR(line.leak(), 100, 40);
  });
}

TEST(Survival, ABufferThatEvictsAtRandomIsBounded) {
  for_each_seed([](Line& line) {
    const auto capacity = static_cast<size_t>(line.between(100, 800));
    for (int step = 0; step < 1000; ++step) {
      if (line.blocks() == capacity) line.free(line.random() % capacity);
      line.allocate(1);
      line.step(0.02);
    }
    EXPECT_EQ(line.leak(), 0);
  });
}

TEST(Survival, SessionsThatExpireDriftWithTheTraffic) {
  for_each_seed([](Line& line) {
    std::deque<Seconds> births;
    for (Seconds now = 0; now < 12;) {
      const Seconds request = line.between(0.005, 0.015) * (1 - now / 50);
      line.allocate(0.5);
      line.pass(request, 0.5);
      for (births.push_back(now += request); births.front() < now - 3; births.pop_front())
        line.free(0);
      if (now < 4.2 || births.size() % 20 != 0) continue;
      ASSERT_EQ(line.leak(), 0) << now;
    }
  });
}

TEST(Survival, AQueueThatFallsBehindGrowsThoughEachBlockDies) {
  for_each_seed([](Line& line) {
    for (int step = 0; step < 600; ++step) {
      line.allocate(1);
      if (step % 3 != 0) line.free(0);
      line.pass(0.02, 0.1);
    }
    EXPECT_NEAR(line.leak(), 200, 30);
    EXPECT_TRUE(line.climb().has_evicted);
  });
}

TEST(Survival, ATableThatIsNearlyAlwaysBeingCopiedGrowsUntilItHasABound) {
  for (const int bound : {50, 25}) {
    for_each_seed([&](Line& line) {
      for (int batch = 1; batch <= 50; ++batch) {
        const int rows = std::min(batch, bound);
        // The pages of the copy count as they are written, and the table is alone only now and
        // then.
        for (int quarter = 0; quarter < 4; ++quarter) {
          line.allocate(4 * rows);
          line.pass(rows * 0.001, 1);
        }
        line.pass(rows * 0.006, 1);
        while (line.blocks() > 4) line.free(0);
        if (line.between(0, 1) < 0.3) line.pass(0.1, 1);
      }
      // Its fast start passes for a warm-up, so the size is on the low side.
      EXPECT_GE(line.leak(), bound == 50 ? 300 : 0);
      EXPECT_LE(line.leak(), bound == 50 ? 900 : 0);
    });
  }
}

// Each cell of a notebook is a line of its own, so they are judged together.
void run_cell(Line& line, double result, double temporaries, Seconds wait) {
  line.several = growth::kSeveralOnManyLines;
  line.allocate(result);
  line.allocate(temporaries);
  line.pass(0.3, 1);
  line.free(line.blocks() - 1);
  line.pass(wait, 0);
}

TEST(Survival, UnevenWaitsBetweenResultsDoNotHideThem) {
  for_each_seed([](Line& line) {
    for (int cell = 0; cell < 10; ++cell) run_cell(line, 24, 70, cell < 3 ? 2.5 : 0.2);
    EXPECT_NEAR(line.leak(), 240, 25);
  });
}

TEST(Survival, AFewResultsThatStayAreNoTableThatIsCopied) {
  for_each_seed([](Line& line) {
    run_cell(line, 60, 0, 0.4);
    for (int pair = 0; pair < 5; ++pair) {
      run_cell(line, 48, 60, 0.4);
      run_cell(line, 0, 84, 0.4);
    }
    EXPECT_EQ(line.leak(), 0);
  });
}

TEST(Survival, RareBirthsUnderAWarmUpCountToo) {
  for_each_seed([](Line& line) {
    for (int batch = 0; batch < 7; ++batch) {
      line.allocate(batch < 2 ? 224 : 24);
      line.allocate(8);
      line.pass(0.2, 1);
      line.free(line.blocks() - 1);
      line.pass(0.8, 1);
    }
    EXPECT_NEAR(line.leak(), 7 * 24, 30);
  });
}

TEST(Survival, AnEvaluationAtTheEndDoesNotStopALeakOfEachStep) {
  for_each_seed([](Line& line) {
    for (int step = 0; step < 200; ++step) line.allocate(1), line.step(0.03);
    line.pass(10, 1);
    EXPECT_NEAR(line.leak(), 200, 10);
    for (int step = 0; step < 200; ++step) line.step(0.03);
    EXPECT_EQ(line.climb().trend, Trend::kLevelledOff);
  });
}

TEST(Survival, ABusyLoopHasStoppedOnlyAfterALongSleep) {
  for_each_seed([](Line& line) {
    for (int file = 0; file < 200; ++file) line.allocate(1), line.pass(0.03, 1);
    EXPECT_TRUE(line.climb().may_be_loading);
    line.pass(4, 0);
    EXPECT_EQ(line.climb().trend, Trend::kGrows);
    line.pass(10, 0);
    EXPECT_EQ(line.climb().trend, Trend::kLevelledOff);
  });
}

TEST(Survival, SleepEndsALoadingWhoseBlocksHadLifetimes) {
  for_each_seed([](Line& line) {
    // A list's array is copied now and then, as the rows come in.
    for (int part = 0; part < 10; ++part) {
      line.allocate(20);
      const size_t array = line.blocks() - 1;
      for (int file = 0; file < 10; ++file) line.allocate(2), line.pass(0.03, 1);
      line.free(array);
    }
    line.pass(10, 0.001);
    EXPECT_EQ(line.climb().trend, Trend::kLevelledOff);
  });
}

TEST(Survival, WhatOnlyTheFirstStepMadeIsNoLeakThoughTheJobEndsSoonAfter) {
  for (const bool goes_on : {false, true}) {
    for_each_seed([&](Line& line) {
      for (int part = 0; part < 40; ++part) {
        line.allocate(10);
        line.pass(0.1, 1);
      }
      for (int step = 0; step < 6; ++step) {
        if (goes_on) line.allocate(10);
        line.step(0.1);
      }
      EXPECT_EQ(line.climb().trend, goes_on ? Trend::kGrows : Trend::kUndecided);
    });
  }
}

TEST(Survival, ALateLeakCountsSoonerThanResultsThatAreGatheredAtTheEnd) {
  for (const bool takes_steps : {false, true}) {
    for_each_seed([&](Line& line) {
      line.allocate(500);
      for (int step = 0; step < 900; ++step) line.step(0.04);
      for (int step = 0; step < 100; ++step) {
        line.allocate(1);
        takes_steps ? line.step(0.04) : line.pass(0.04, 1);
      }
      EXPECT_EQ(line.climb().trend, takes_steps ? Trend::kGrows : Trend::kUndecided);
      EXPECT_NEAR(line.climb().per_second / kMiB, 25, 3);
    });
  }
}

// Its steps then take more processor time too, as page faults and cache misses cost more.
TEST(Survival, ALeakIsNotSlowingBecauseTheMachineGetsBusy) {
  for_each_seed([](Line& line) {
    for (int step = 0; step < 200; ++step) {
      line.allocate(1);
      step < 160 ? line.pass(0.03, 0.02) : line.pass(0.08, 0.04, 0.6);
    }
    EXPECT_NEAR(line.leak(), 200, 20);
  });
}

TEST(Survival, ACacheOverFixedKeysIsNoLeak) {
  for_each_seed([](Line& line) {
    std::vector<bool> cached(static_cast<size_t>(line.between(60, 120)));
    for (int step = 0; step < 500; ++step) {
      if (auto entry = cached[line.random() % cached.size()]; !entry)
        entry = true, line.allocate(1);
      line.pass(0.02, 0.1);
    }
    EXPECT_LT(line.leak(), 16);
  });
}

TEST(Survival, EpochsThatResetAreBatchesAndActivationsAreNot) {
  for (const bool is_one_step : {false, true}) {
    for_each_seed([&](Line& line) {
      line.steps = 0;
      const double epochs = line.between(2.1, 6);
      for (int item = 1; item < 100 * epochs; ++item) {
        line.allocate(2);
        is_one_step&& item % 100 != 0 ? line.pass(0.03, 1) : line.step(0.03);
        while (item % 100 == 0 && line.blocks() > 0) line.free(0);
      }
      EXPECT_EQ(line.leak(), 0);
      EXPECT_NEAR(line.batch(), is_one_step ? 0 : 200, 10);
    });
  }
}

}  // namespace
}  // namespace memwhy
