// What `memwhy diff` concludes from two diagnoses.

#include "output/diff.h"

#include <gmock/gmock.h>

#include <deque>

#include "analyze/diagnose.h"
#include "simulated_run.h"

namespace memwhy {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

DiagnosedRun run_with(double leak_mib_per_second, Bytes retained_mib) {
  static std::deque<SimulatedRun> jobs;  // The result refers to its evidence.
  SimulatedRun& job = jobs.emplace_back();
  job.allocate({python_frame("/project/train.py", 1)}, climbing(leak_mib_per_second));
  job.set(Part::kRetained, [=](Seconds /*now*/) { return retained_mib * kMiB; });
  job.run(10);
  return {job.evidence, diagnose(job.evidence)};
}

const auto kNoChange = HasSubstr("no change");

TEST(Diff, RetentionThatDriftsAcrossItsThresholdIsNoChange) {
  for (const auto& [before, after] : {std::pair(50, 80), {80, 50}, {25, 70}}) {
    EXPECT_THAT(diff_report(run_with(10, before), run_with(11, after)),
                AllOf(StartsWith("memwhy: NOT FIXED."), kNoChange));
    EXPECT_THAT(diff_report(run_with(0, before), run_with(0, after)),
                AllOf(Not(StartsWith("memwhy: FIXED")), Not(HasSubstr("WORSE")), kNoChange));
  }
}

TEST(Diff, ALeakThatDriftsAcrossItsThresholdIsNoChange) {
  EXPECT_THAT(diff_report(run_with(1.5, 0), run_with(1.8, 0)), kNoChange);
  EXPECT_THAT(diff_report(run_with(1.8, 0), run_with(1.5, 0)), kNoChange);
}

TEST(Diff, RetentionDecidesOnlyWhereThereIsNoLeak) {
  EXPECT_THAT(diff_report(run_with(10, 300), run_with(0, 300)),
              AllOf(StartsWith("memwhy: FIXED.\n"), HasSubstr("same      300 MiB freed")));
  EXPECT_THAT(diff_report(run_with(10, 300), run_with(10, 0)), StartsWith("memwhy: NOT FIXED.\n"));
  EXPECT_THAT(diff_report(run_with(0, 300), run_with(0, 0)), StartsWith("memwhy: FIXED.\n"));
  EXPECT_THAT(diff_report(run_with(0, 100), run_with(0, 300)), StartsWith("memwhy: WORSE.\n"));
}

TEST(Diff, SaysThatALeakingRunRanOut) {
  DiagnosedRun killed = run_with(10, 0);
  EXPECT_THAT(diff_report(killed, run_with(10, 0)), Not(HasSubstr("ran out")));
  killed.diagnosis.peak.ran_out = true;
  EXPECT_THAT(diff_report(killed, run_with(10, 0)), HasSubstr("ran out   yes           no"));
}

TEST(Diff, AFasterLeakIsAChange) {
  EXPECT_THAT(diff_report(run_with(10, 0), run_with(30, 0)), Not(kNoChange));
}

}  // namespace
}  // namespace memwhy
