#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <random>

#include "analyze/diagnose.h"
#include "collect/proc.h"
#include "model/recording/database.h"
#include "model/recording/format.h"
#include "model/recording/reader.h"
#include "model/recording/writer.h"
#include "output/html.h"
#include "output/json.h"
#include "output/terminal.h"
#include "simulated_run.h"

namespace memwhy {
namespace {

class RecordingTest : public testing::Test {
 protected:
  RecordingTest() {
    const StackId stack =
        job_.allocate({python_frame("/project/train.py", 3), native_frame("alloc")}, climbing(10));
    job_.evidence.searches = {
        {.time = 1,
         .outcome = SearchOutcome::kComplete,
         .hops = {{{}, Link::kModule, "__main__"}, {0, Link::kAttribute, "kept", "list", 9}},
         .targets = {{stack, 1, kMiB, kMiB}}}};
    job_.evidence.peaks = {
        {0, kHost, 1, {{stack, BlockKind::kMalloc, 64, kMiB, 9 * kMiB, 0.5, 1}}}};
    job_.evidence.peak_searches = job_.evidence.searches;
    job_.evidence.peak_searches[0].modules = {{32, {}, "", 0}, {64, 0, "head", 1}};
    create_recording(path_, job_.evidence.run, true);
  }
  ~RecordingTest() override { unlink(path_.c_str()); }

  static std::string json(const Evidence& evidence) {
    return json_report(evidence, diagnose(evidence));
  }

  [[nodiscard]] bool is_refused() const {
    try {
      const Evidence evidence = read_recording(path_);
      EXPECT_FALSE(json(evidence).empty() ||
                   terminal_report(evidence, diagnose(evidence), {}).empty());
      return false;
    } catch (const RecordingError&) {
      return true;
    }
  }

  const std::string path_ = testing::TempDir() + std::to_string(getpid()) + ".memwhy";
  SimulatedRun job_;
};

TEST_F(RecordingTest, FollowsTheEvidenceThroughThinning) {
  RecordingWriter writer(path_);
  for (int stop = 30; stop <= 300; stop += 30) {
    job_.run(stop);
    writer.write(job_.evidence);
  }
  const Evidence read = read_recording(path_);
  EXPECT_EQ(read.periods.size(), kMostPeriods);
  EXPECT_EQ(json(read), json(job_.evidence));
}

TEST_F(RecordingTest, MergedPeriodsKeepTheAgesOfBlocksThatOutlivedThem) {
  const auto death = [](int64_t born, Bytes bytes) {
    return Death{.stack = 1, .born = born, .bytes = bytes};
  };
  job_.run(2);
  std::vector<Period>& periods = job_.evidence.periods;
  periods[10].deaths = {death(1, 100), death(9, 20)};
  periods[11].deaths = {death(2, 3), death(10, 4000)};
  periods[10] = merge(periods[10], periods[11]);
  periods.erase(periods.begin() + 11);
  RecordingWriter(path_).write(job_.evidence);
  const std::vector<Death> read = read_recording(path_).periods[10].deaths;
  ASSERT_EQ(read.size(), 2);
  EXPECT_EQ(std::pair(read[0].born, read[0].bytes), (std::pair<int64_t, Bytes>(1, 103)));
  EXPECT_EQ(std::pair(read[1].born, read[1].bytes), (std::pair<int64_t, Bytes>(9, 20)));
}

TEST_F(RecordingTest, KeepsDevicesAndTheirFailedAllocations) {
  job_.run(5);
  for (Period& period : job_.evidence.periods)
    period.devices = {{0, 2, 5 * kGiB, 2 * kGiB, 300 * kMiB, kGiB, 8 * kGiB, 100 * kMiB}};
  job_.evidence.failed_allocations[0] = {
      {0, 2, 4, {{.stack = 2, .kind = BlockKind::kDeviceTensor, .bytes = 3 * kGiB}}},
      1,
      kGiB,
      5 * kGiB,
      2 * kGiB};
  RecordingWriter(path_).write(job_.evidence);
  const std::string read = json(read_recording(path_));
  EXPECT_EQ(read, json(job_.evidence));
  EXPECT_NE(read.find("3 GiB from train.py:3"), std::string::npos) << read;
}

TEST_F(RecordingTest, APeakThatRisesWithinOneReadingIsWrittenAgain) {
  job_.run(5);
  RecordingWriter writer(path_);
  for (const Bytes bytes : {kGiB, 2 * kGiB}) {
    job_.evidence.peaks = {
        {0, kHost, 4, {{.stack = 2, .kind = BlockKind::kMalloc, .bytes = bytes}}}};
    writer.write(job_.evidence);
    EXPECT_EQ(read_recording(path_).peaks.at(0).total(), bytes);
  }
}

TEST_F(RecordingTest, CatchesUpAfterAReaderHeldTheFile) {
  RecordingWriter writer(path_);
  job_.run(10);
  {
    Database reader(path_);
    reader.execute("BEGIN; SELECT * FROM attempts");
    EXPECT_THROW(writer.write(job_.evidence), DatabaseError);
  }
  writer.write(job_.evidence);
  EXPECT_EQ(json(read_recording(path_)), json(job_.evidence));
}

TEST_F(RecordingTest, ABusyWeekIsSmallAndKeepsItsLeakAndPeak) {
  constexpr Seconds kWeek = 7 * 86400;
  SimulatedRun job;
  job.allocate({python_frame("/project/train.py", 1)}, climbing(0.001));
  job.allocate({python_frame("/project/train.py", 2)},
               [](Seconds now) { return now > kWeek / 3 && now < kWeek / 3 + 500 ? 5 * kGiB : 0; });
  std::mt19937 random(1);
  for (int line = 3; line < 3000; ++line) {
    job.allocate({python_frame("/project/train.py", line)},
                 [&](Seconds) { return static_cast<Bytes>(random() % (300 * kKiB)); });
  }
  RecordingWriter writer(path_);
  for (int day = 1; day <= 7; ++day) {
    job.run(day * 86400, 400);
    writer.write(job.evidence);
  }
  EXPECT_LT(std::filesystem::file_size(path_), 50'000'000);
  const Evidence evidence = read_recording(path_);
  const Diagnosis diagnosis = diagnose(evidence);
  Timeline timeline;
  timeline.append(evidence);
  EXPECT_LT(html_report(evidence, diagnosis, timeline).size(), 3'000'000);
  EXPECT_GT(diagnosis.ledger.total(), 5 * kGiB);
  ASSERT_EQ(diagnosis.findings.size(), 1);
  EXPECT_NEAR(diagnosis.findings[0].per_second, 0.001 * kMiB, 0.0001 * kMiB);
}

TEST_F(RecordingTest, AttemptsStayApart) {
  job_.run(10);
  RecordingWriter(path_).write(job_.evidence);
  record_exit(path_, 0, {.code = 0, .out_of_memory = true, .stop = Stop::kForRestart});
  SimulatedRun second;
  second.evidence.run.attempt = 1;
  second.run(2);
  record_attempt(path_, second.evidence.run);
  RecordingWriter(path_).write(second.evidence);
  EXPECT_EQ(read_recording(path_).periods.size(), job_.evidence.periods.size());
  EXPECT_EQ(read_recording(path_, 1).periods.size(), second.evidence.periods.size());
  EXPECT_THROW(read_recording(path_, 2), RecordingError);
}

TEST_F(RecordingTest, DamageGetsAReportOrAMessage) {
  job_.run(5);
  RecordingWriter(path_).write(job_.evidence);
  const std::string whole = proc::read_file(path_);
  std::mt19937 random(1);
  int refused = 0;
  constexpr int kRounds = 1500;
  for (int round = 0; round < kRounds; ++round) {
    std::string damaged = whole;
    for (int flips = 0; flips < 3;) {
      char& byte = damaged[random() % damaged.size()];
      if (byte != 0 && ++flips > 0) byte = static_cast<char>(random());
    }
    std::ofstream(path_, std::ios::binary) << damaged;
    refused += is_refused() ? 1 : 0;
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, kRounds);
}

// Flipped bytes seldom make a value that is in range and contradicts another.
TEST_F(RecordingTest, AnOddValueInAnyColumnGetsAReportOrAMessage) {
  job_.run(5);
  job_.evidence.processes[0].ended = 5.1;
  RecordingWriter(path_).write(job_.evidence);
  const std::string whole = proc::read_file(path_);
  std::vector<std::string> changes;
  const Database database(path_);
  for (Statement query = database.prepare(
           "SELECT 'UPDATE OR IGNORE ' || tables.name || ' SET ' || columns.name || ' = ' "
           "FROM sqlite_schema AS tables, pragma_table_info(tables.name) AS columns");
       query.next();) {
    query.into(changes.emplace_back());
  }
  size_t refused = 0;
  for (const std::string& change : changes) {
    for (const char* value : {"-1", "0", "1000", "1 << 47"}) {
      SCOPED_TRACE(change + value);
      std::ofstream(path_, std::ios::binary) << whole;
      Database(path_).execute("PRAGMA synchronous = OFF; " + change + value);
      refused += is_refused() ? 1 : 0;
    }
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, 2 * changes.size());
}

}  // namespace
}  // namespace memwhy
