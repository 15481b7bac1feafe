#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <utility>

#include "injected/heap/core/units.h"
#include "injected/heap/maintenance/demand_forecast.h"
#include "injected/heap/maintenance/pressure.h"
#include "injected/heap/maintenance/trimmer.h"

namespace memwhy::heap {
namespace {

constexpr int64_t kMegabyte = 1 << 20;
constexpr int64_t kGigabyte = 1 << 30;

class DemandForecastTest : public testing::Test {
 protected:
  // Returns what is expected at the end.
  int64_t pass(Seconds time, int64_t live, bool is_busy = true) {
    int64_t expected = 0;
    for (const Seconds end = now_ + time; now_ < end; now_ += 0.1)
      expected = forecast_.observe(now_, live, is_busy);
    return expected;
  }

  DemandForecast forecast_;
  Seconds now_ = 100;
};

TEST_F(DemandForecastTest, LetsGoOfAHungryPhaseWhileTheJobStaysBusy) {
  pass(30, kGigabyte);
  EXPECT_GE(pass(4, 50 * kMegabyte), kGigabyte);
  EXPECT_NEAR(pass(2, 50 * kMegabyte), 50 * kMegabyte, 4 * kMegabyte);
}

TEST_F(DemandForecastTest, LetsGoOfEverythingWhenTheJobRests) {
  pass(30, kGigabyte);
  EXPECT_GE(pass(0.8, 0, false), kGigabyte);
  EXPECT_EQ(pass(0.5, 0, false), 0);
}

TEST_F(DemandForecastTest, LearnsALongStepFromOneMiss) {
  for (const bool is_busy : {true, false}) {
    pass(300, 0, false);
    pass(1, kGigabyte);
    EXPECT_LT(pass(20, kMegabyte, is_busy), kGigabyte / 2);
    for (int step = 0; step < 20; ++step) {
      pass(1, kGigabyte);
      EXPECT_GE(pass(step % 2 == 0 ? 23 : 18, kMegabyte, is_busy), kGigabyte);
    }
    EXPECT_LT(pass(20, kMegabyte, is_busy), kGigabyte / 2);
  }
}

TEST_F(DemandForecastTest, ForgetsALongStepOnceStepsAreShort) {
  pass(1, kGigabyte);
  pass(20, 0);
  pass(100, kGigabyte);
  EXPECT_LT(pass(6, 0), kGigabyte / 2);
}

TEST_F(DemandForecastTest, DoesNotWaitForARareEvaluation) {
  for (int epoch = 0; epoch < 5; ++epoch) {
    pass(5, 4 * kGigabyte);
    EXPECT_LT(pass(6, kGigabyte), 2 * kGigabyte);
    pass(100, kGigabyte);
  }
}

class TrimmerTest : public testing::Test {
 protected:
  TrimmerTest() { live = unused = 0; }

  // Returns whether it trimmed.
  bool grow(int64_t megabytes) {
    live += megabytes * kMegabyte;
    const int before = trims;
    trimmer_.trim_if_grown(now_ += 10);
    return trims > before;
  }
  static void drop_all() { unused += std::exchange(live, 0); }
  static int trim(size_t /*pad*/) {
    unused = 0;
    return ++trims;
  }

  static inline int64_t live;
  static inline int64_t unused;
  static inline int trims;
  Trimmer trimmer_{trim, [] { return live + unused; }};
  Seconds now_ = 0;
};

TEST_F(TrimmerTest, TrimsWhenOneArenaGrowsBesideAnothersFreePages) {
  grow(40);
  drop_all();
  EXPECT_TRUE(grow(6));
  EXPECT_EQ(unused, 0);
}

TEST_F(TrimmerTest, LetsAJobComeBackToWhatItHasNeeded) {
  grow(40);
  drop_all();
  grow(6);
  for (int step = 0; step < 17; ++step) EXPECT_FALSE(grow(2));
}

class PressureTest : public testing::Test {
 protected:
  PressureTest() { write("proc/meminfo", "MemTotal: 67108864 kB\nMemAvailable: 60000000 kB\n"); }
  ~PressureTest() override { std::filesystem::remove_all(root_); }

  void write(const std::string& file, const std::string& text) {
    std::filesystem::create_directories((root_ / file).parent_path());
    std::ofstream(root_ / file) << text;
  }
  static std::string gigabytes(double count) {
    return std::to_string(static_cast<int64_t>(count * kGigabyte)) + '\n';
  }
  Pressure read() { return PressureGauge(root_.c_str()).read(); }

  const std::filesystem::path root_ = testing::TempDir() + "pressure" + std::to_string(getpid());
};

TEST_F(PressureTest, FollowsTheMachine) {
  EXPECT_EQ(read(), Pressure::kNone);
  write("proc/meminfo", "MemTotal: 67108864 kB\nMemAvailable: 7000000 kB\n");
  EXPECT_EQ(read(), Pressure::kNear);
  write("proc/meminfo", "MemTotal: 67108864 kB\nMemAvailable: 3000000 kB\n");
  EXPECT_EQ(read(), Pressure::kCritical);
}

TEST_F(PressureTest, FollowsAnOuterGroupAndIgnoresItsPageCache) {
  write("proc/self/cgroup", "0::/pod/job\n");
  write("sys/fs/cgroup/pod/job/memory.max", "max\n");
  write("sys/fs/cgroup/pod/memory.max", gigabytes(10));
  write("sys/fs/cgroup/pod/memory.current", gigabytes(10));
  write("sys/fs/cgroup/pod/memory.stat", "anon " + gigabytes(2) + "file " + gigabytes(8));
  EXPECT_EQ(read(), Pressure::kNone);
  write("sys/fs/cgroup/pod/memory.stat", "anon " + gigabytes(6) + "shmem " + gigabytes(3.5));
  EXPECT_EQ(read(), Pressure::kCritical);
}

TEST_F(PressureTest, GoesByMemoryHighWhenThatIsLower) {
  write("proc/self/cgroup", "0::/job\n");
  write("sys/fs/cgroup/job/memory.max", gigabytes(40));
  write("sys/fs/cgroup/job/memory.current", gigabytes(9.5));
  write("sys/fs/cgroup/job/memory.stat", "anon " + gigabytes(9.5));
  EXPECT_EQ(read(), Pressure::kNone);
  write("sys/fs/cgroup/job/memory.high", gigabytes(10));
  EXPECT_EQ(read(), Pressure::kCritical);
}

TEST_F(PressureTest, FindsAContainersOwnGroupAtTheTop) {
  write("proc/self/cgroup", "5:cpu:/docker/1f\n4:memory:/docker/1f\n0::/\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", gigabytes(4));
  write("sys/fs/cgroup/memory/memory.usage_in_bytes", gigabytes(3));
  write("sys/fs/cgroup/memory/memory.stat", "rss 0\ntotal_rss " + gigabytes(3));
  EXPECT_EQ(read(), Pressure::kNear);
}

TEST_F(PressureTest, CountsPromisesUnderStrictOvercommit) {
  write("proc/meminfo",
        "MemTotal: 67108864 kB\nMemAvailable: 60000000 kB\nCommitLimit: 33000000 kB\n"
        "Committed_AS: 30000000 kB\n");
  EXPECT_EQ(read(), Pressure::kNone);
  write("proc/sys/vm/overcommit_memory", "2\n");
  EXPECT_EQ(read(), Pressure::kCritical);
}

}  // namespace
}  // namespace memwhy::heap
