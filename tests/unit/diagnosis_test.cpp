#include <gmock/gmock.h>

#include <cmath>

#include "analyze/diagnose.h"
#include "analyze/identity.h"
#include "model/window.h"
#include "output/check.h"
#include "output/explain.h"
#include "output/peaks.h"
#include "simulated_run.h"

namespace memwhy {
namespace {

using testing::HasSubstr;
using testing::Not;

Frame users(int line) { return python_frame("/project/train.py", line); }
Frame torch() { return python_frame("/env/lib/python3.11/site-packages/torch/nn/linear.py", 9); }

TEST(Diagnosis, ASlowShutdownDoesNotMakeALeakLookStopped) {
  SimulatedRun job;
  job.allocate({users(1)}, climbing(30, 4));
  job.run(7.3);
  Process& process = job.evidence.processes[0];
  process.teardown = 5.6;
  process.ended = 7.3;
  EXPECT_EQ(diagnose(job.evidence).verdict, Verdict::kGrowing);
  process.teardown = 7.2;
  EXPECT_EQ(diagnose(job.evidence).verdict, Verdict::kSteady);
}

TEST(Diagnosis, SlowImportsDoNotMakeALeakLookBrief) {
  SimulatedRun job;
  job.allocate({users(1), python_frame("<frozen importlib._bootstrap>", 1), torch()},
               climbing(20, 30));
  job.allocate({users(2)}, [](Seconds now) { return climbing(20)(std::max(0.0, now - 30)); });
  job.run(34);
  const Diagnosis diagnosis = diagnose(job.evidence);
  ASSERT_EQ(diagnosis.findings.size(), 1);
  EXPECT_EQ(diagnosis.findings[0].site, users(2));
}

TEST(Diagnosis, SmallObjectsFromBeforeSamplingCountOnce) {
  // Another call on the line may have asked for their arenas, or the one that makes them.
  const Frame intern = python_frame("/env/lib/python3.11/pathlib.py", 1);
  for (const Frame& asking : {python_frame("/env/lib/python3.11/hashlib.py", 1), intern}) {
    SCOPED_TRACE(asking.file);
    SimulatedRun job;
    job.allocate({users(1), asking}, climbing(20, 2), BlockKind::kUnsampledArena);
    job.allocate({users(1), intern}, climbing(5));
    job.run(2);
    job.allocate(
        {users(1), intern}, [](Seconds now) { return climbing(20)(now - 2); },
        BlockKind::kSmallObject);
    job.run(5);
    const Diagnosis diagnosis = diagnose(job.evidence);
    ASSERT_EQ(diagnosis.findings.size(), 1);
    EXPECT_NEAR(diagnosis.findings[0].bytes, 125 * kMiB, 12 * kMiB);
    EXPECT_NEAR(diagnosis.findings[0].per_second, 25 * kMiB, 3 * kMiB);
  }
}

TEST(Diagnosis, StacksMergeByTheUsersInnermostLine) {
  SimulatedRun job;
  job.allocate({users(1), users(15), torch(), native_frame("a")}, climbing(10));
  job.allocate({users(2), users(15), python_frame("/tmp/__autograph_generated_file1.py", 3)},
               climbing(5));
  job.allocate({users(20)}, climbing(8));
  job.run(10);
  const Diagnosis diagnosis = diagnose(job.evidence);
  ASSERT_EQ(diagnosis.findings.size(), 2);
  EXPECT_EQ(diagnosis.findings[0].site, users(15));
  EXPECT_NEAR(diagnosis.findings[0].per_second / kMiB, 15, 0.5);
  EXPECT_NEAR(diagnosis.time_to_limit.value_or(0), (8192 - 230) / 23.0, 10);
}

TEST(Diagnosis, FindingsRankByGrowthAndNotBySize) {
  SimulatedRun job;
  job.allocate({users(1)}, [](Seconds now) { return 4 * kGiB + climbing(3)(now); });
  job.allocate({users(2)}, climbing(6));
  job.run(10);
  EXPECT_EQ(diagnose(job.evidence).findings.at(0).site, users(2));
}

TEST(Diagnosis, SmallGrowthIsANoteWithItsRate) {
  SimulatedRun job;
  job.allocate({users(1)}, climbing(0.8));
  job.run(10);
  const Diagnosis diagnosis = diagnose(job.evidence);
  EXPECT_EQ(diagnosis.verdict, Verdict::kSteady);
  EXPECT_NEAR(diagnosis.notes.at(0).per_second / kMiB, 0.8, 0.05);
}

TEST(Diagnosis, ALeakSpreadThinlyOverManyLinesCounts) {
  SimulatedRun job;
  for (int line = 1; line <= 60; ++line) job.allocate({users(line)}, climbing(0.1));
  job.run(10);
  EXPECT_NEAR(diagnose(job.evidence).findings.at(0).bytes, 60 * kMiB, 3 * kMiB);
}

TEST(Diagnosis, ManyLinesTogetherNeedMoreThanOneOfThemMaySwingBy) {
  const auto notes_after = [](Seconds length) {
    SimulatedRun job;
    for (int line = 1; line <= 30; ++line) job.allocate({users(line)}, climbing(0.01));
    job.run(length);
    return diagnose(job.evidence).notes.size();
  };
  EXPECT_EQ(notes_after(10), 0);
  EXPECT_EQ(notes_after(20), 1);
}

TEST(Diagnosis, ImportsAreNeitherGrowthNorActivity) {
  SimulatedRun job;
  job.allocate({users(1), python_frame("<frozen importlib._bootstrap>", 5), torch()}, climbing(50));
  job.run(10);
  EXPECT_EQ(diagnose(job.evidence).verdict, Verdict::kTooShort);
}

TEST(Diagnosis, AJobThatRunsAsItIsImportedStillGrows) {
  SimulatedRun job;
  job.allocate({users(1), python_frame("<frozen importlib._bootstrap>", 5), users(9)},
               climbing(50));
  job.run(10);
  EXPECT_EQ(diagnose(job.evidence).verdict, Verdict::kGrowing);
}

TEST(Diagnosis, ClimbingRetentionHasARateAndAForecast) {
  SimulatedRun job;
  job.set(Part::kRetained, climbing(30));
  job.run(10);
  const Diagnosis diagnosis = diagnose(job.evidence);
  EXPECT_EQ(diagnosis.verdict, Verdict::kRetained);
  EXPECT_NEAR(diagnosis.per_second / kMiB, 30, 1);
  EXPECT_TRUE(diagnosis.time_to_limit);
}

TEST(Diagnosis, FreesAtTeardownAreNotRetention) {
  SimulatedRun job;
  job.allocate({users(1)}, [](Seconds now) { return now < 9 ? kGiB : 0; });
  job.set(Part::kRetained, [](Seconds now) { return now < 9 ? 0 : kGiB; });
  job.run(10);
  job.evidence.processes[0].ended = 10;
  EXPECT_EQ(diagnose(job.evidence).verdict, Verdict::kSteady);
}

Verdict verdict_if_kept_for(Seconds time, uint32_t flags) {
  SimulatedRun job;
  job.evidence.processes[0].flags = flags;
  job.set(Part::kRetained, [=](Seconds now) { return now > 4 && now < 4 + time ? kGiB : 0; });
  job.run(10);
  return diagnose(job.evidence).verdict;
}

TEST(Diagnosis, WhatTheHeapGivesBackWithinASecondIsNotRetention) {
  EXPECT_EQ(verdict_if_kept_for(0.9, protocol::kOnOurHeap), Verdict::kSteady);
  EXPECT_EQ(verdict_if_kept_for(1.5, protocol::kOnOurHeap), Verdict::kRetained);
}

TEST(Diagnosis, WhatGlibcKeepsThroughAPauseIsRetention) {
  EXPECT_EQ(verdict_if_kept_for(0.4, 0), Verdict::kSteady);
  EXPECT_EQ(verdict_if_kept_for(0.8, 0), Verdict::kRetained);
}

TEST(Diagnosis, ALeakOnALineDoesNotHideOneThatTheProbeMisses) {
  SimulatedRun job;
  job.allocate({users(1)}, climbing(6));
  job.set(Part::kUnexplained, climbing(13));
  job.run(10);
  const Findings findings = diagnose(job.evidence).findings;
  ASSERT_EQ(findings.size(), 2);
  EXPECT_NEAR(findings[0].bytes, 130 * kMiB, 5 * kMiB);
}

TEST(Diagnosis, AClimbOfOneStepOnEachLineIsAFindingUnlessItIsAStartUp) {
  const auto findings_with_lines = [](int count) {
    SimulatedRun job;
    for (int line = 1; line <= count; ++line)
      job.allocate({users(line)},
                   [=](Seconds now) { return now > 9.5 * line / count ? 50 * kMiB : 0; });
    job.run(10);
    return diagnose(job.evidence).findings.size();
  };
  EXPECT_EQ(findings_with_lines(5), 0);
  EXPECT_EQ(findings_with_lines(12), 1);
}

TEST(Diagnosis, ALeakThatMovesToAnotherFunctionUnderItsLineIsOne) {
  SimulatedRun job;
  job.allocate({users(1), torch()}, climbing(20, 5));
  job.allocate({users(1)}, [](Seconds now) { return climbing(20)(std::max(0.0, now - 5)); });
  job.run(10);
  EXPECT_NEAR(diagnose(job.evidence).findings.at(0).bytes, 200 * kMiB, 10 * kMiB);
}

TEST(Diagnosis, AClimbInTheLastMomentsIsUndecided) {
  SimulatedRun job;
  job.set(Part::kOtherMappings,
          [](Seconds now) { return climbing(300)(std::max(0.0, now - 9.3)); });
  job.run(10);
  const Diagnosis diagnosis = diagnose(job.evidence);
  EXPECT_EQ(diagnosis.verdict, Verdict::kSteady);
  EXPECT_EQ(diagnosis.notes.at(0).explanation.cause, cause::kUndecided);
}

TEST(Diagnosis, ImportsAreNoPartOfTheRateOfRetention) {
  SimulatedRun job;
  job.allocate({users(1), python_frame("<frozen importlib._bootstrap>", 1), torch()},
               climbing(20, 10));
  job.set(Part::kRetained, [](Seconds now) { return climbing(14)(std::max(0.0, now - 10)); });
  job.run(20);
  EXPECT_NEAR(diagnose(job.evidence).per_second / kMiB, 14, 0.5);
}

TEST(Diagnosis, OnlyALineThatRanWhileRetentionBuiltUpPinsIt) {
  const auto pin_with_blocks_from = [](Seconds begin) {
    SimulatedRun job;
    job.allocate({users(1)},
                 [=](Seconds now) { return climbing(1, 1)(std::max(0.0, now - begin)); });
    job.set(Part::kRetained, [](Seconds now) { return climbing(30)(std::max(0.0, now - 14)); });
    job.run(20);
    for (Period& period : job.evidence.periods) period.usage[0].blocks = 1000;
    return diagnose(job.evidence).findings.at(0).site;
  };
  EXPECT_EQ(pin_with_blocks_from(16), users(1));
  EXPECT_EQ(pin_with_blocks_from(12), std::nullopt);
}

TEST(Diagnosis, TheLedgerIsFromTheExitOnlyIfMoreThanFilePagesGrewThen) {
  const auto total_if_exit_adds_to = [](Part part) {
    SimulatedRun job;
    job.allocate({users(1)}, [](Seconds) { return kGiB; });
    job.set(part, [](Seconds now) { return now > 9 ? kGiB : 0; });
    job.run(10);
    job.evidence.processes[0].teardown = 8.5;
    return diagnose(job.evidence).ledger.total();
  };
  EXPECT_EQ(total_if_exit_adds_to(Part::kFiles), kGiB);
  EXPECT_EQ(total_if_exit_adds_to(Part::kOtherMappings), 2 * kGiB);
}

TEST(Diagnosis, FilePagesAreNotGrowth) {
  SimulatedRun job;
  job.allocate({users(1)}, climbing(50), BlockKind::kFileMapping);
  job.set(Part::kFiles, climbing(50));
  job.run(10);
  const Diagnosis diagnosis = diagnose(job.evidence);
  EXPECT_EQ(diagnosis.verdict, Verdict::kSteady);
  EXPECT_EQ(diagnosis.notes.at(0).explanation.cause, cause::kFilePages);
}

TEST(Diagnosis, ALeakThatStallsAtTheLimitHasNotLevelledOff) {
  SimulatedRun job;
  job.allocate({users(1)}, climbing(100, 20));
  job.run(60);
  EXPECT_EQ(diagnose(job.evidence).verdict, Verdict::kSteady);
  job.evidence.run.exit = {.signal = 9, .out_of_memory = true};
  EXPECT_EQ(diagnose(job.evidence).verdict, Verdict::kGrowing);
}

TEST(Diagnosis, GrowthThatSlowsIsAFindingIfItFilledTheMemory) {
  for (const Bytes beside : {kGiB / 2, 7 * kGiB}) {
    SimulatedRun job;
    job.allocate({users(1)}, [=](Seconds /*now*/) { return beside; });
    job.allocate({users(2)},
                 [](Seconds now) { return std::llround(std::log1p(now) * 200 * kMiB); });
    job.run(30);
    EXPECT_TRUE(diagnose(job.evidence).has_note(cause::kUndecided));
    const auto checked = [&job] {
      return check(job.evidence, diagnose(job.evidence), {.growth = Rate{kKiB}}).outcome;
    };
    EXPECT_EQ(checked(), CheckResult::Outcome::kWithin);

    job.evidence.run.exit = {.signal = 9, .out_of_memory = true};
    EXPECT_EQ(diagnose(job.evidence).verdict, beside < kGiB ? Verdict::kGrowing : Verdict::kSteady);
    EXPECT_EQ(checked(), CheckResult::Outcome::kBeyond);
  }
}

TEST(Diagnosis, ALeakThatPassesAmongTheFunctionsUnderOneLineIsCountedOnce) {
  SimulatedRun job;
  for (int part = 0; part < 10; ++part) {
    job.allocate({users(1), python_frame(torch().file, 100 + part)},
                 [=](Seconds now) { return now > part + 0.5 ? 50 * kMiB : 0; });
  }
  job.run(10);
  const Diagnosis diagnosis = diagnose(job.evidence);
  ASSERT_EQ(diagnosis.findings.size(), 1);
  EXPECT_THAT(diagnosis.findings[0].explanation.evidence, Not(HasSubstr("many lines")));
  EXPECT_FALSE(diagnosis.has_note(cause::kUndecided));
}

TEST(Diagnosis, AWindowIsNotBlamedForWhatCameBefore) {
  SimulatedRun job;
  job.allocate({users(1)}, climbing(50, 10));
  job.set(Part::kRetained, climbing(30, 10));
  job.run(20);
  const Diagnosis during = diagnose(window_of(job.evidence, 0, 5));
  EXPECT_FALSE(peaks_to_show(during).empty());
  EXPECT_NEAR(during.findings.at(0).bytes, 150 * kMiB, 10 * kMiB);
  const Diagnosis after = diagnose(window_of(job.evidence, 0, 12));
  EXPECT_TRUE(peaks_to_show(after).empty());
  EXPECT_EQ(after.verdict, Verdict::kSteady);
}

TEST(Diagnosis, AKernelIsPutOnTheHeapThroughJupyter) {
  SimulatedRun job;
  job.evidence.run.command = "python -m ipykernel_launcher -f kernel-1.json";
  job.set(Part::kRetained, climbing(30));
  job.run(10);
  EXPECT_THAT(diagnose(job.evidence).findings.at(0).explanation.advice,
              HasSubstr("`memwhy exec -- jupyter lab`"));
}

TEST(Diagnosis, ATensorHasAHolderOnlyThroughItsStorage) {
  for (const std::string classes : {"c10::StorageImpl c10::TensorImpl", "c10::TensorImpl", ""}) {
    SimulatedRun job;
    const StackId stack =
        job.allocate({users(1), native_frame("c10::alloc_cpu")}, climbing(1024, 1));
    job.run(10);
    job.evidence.peaks = {{0, kHost, 5, {{stack, BlockKind::kMalloc, 0, kGiB, kGiB}}}};
    job.evidence.peak_searches = {{.time = 5,
                                   .hops = {{{}, Link::kModule, "__main__"},
                                            {0, Link::kAttribute, "loss", "torch.Tensor"},
                                            {1, Link::kNative, "", classes}},
                                   .targets = {{stack, 2, kGiB, kGiB}}}};
    EXPECT_EQ(diagnose(job.evidence).peak.holders.size(), classes.starts_with("c10::Storage"));
  }
}

bool notes_a_release(const SimulatedRun::Level& level) {
  SimulatedRun job;
  job.allocate({users(1)}, level);
  job.run(60);
  const Diagnosis diagnosis = diagnose(job.evidence);
  EXPECT_EQ(diagnosis.verdict, Verdict::kSteady);
  return std::ranges::any_of(diagnosis.notes, [](const Finding& note) {
    return note.explanation.cause == cause::kReleased;
  });
}

TEST(Diagnosis, OnlyOneLongClimbThatIsFreedIsNoted) {
  const auto until = [](Seconds end) {
    return [end](Seconds now) { return now < end ? climbing(20)(now) : 0; };
  };
  EXPECT_TRUE(notes_a_release(until(40)));
  EXPECT_FALSE(notes_a_release(until(10)));
  EXPECT_FALSE(notes_a_release([](Seconds now) { return now < 40 ? kGiB : 0; }));
  EXPECT_FALSE(notes_a_release(
      [&](Seconds now) { return until(25)(now) + until(20)(std::max(0.0, now - 25)); }));
}

TEST(Diagnosis, AThinnedWeekKeepsItsPeakAndItsLeak) {
  constexpr Seconds kWeek = 7 * 86400;
  SimulatedRun job;
  job.allocate({users(1)}, climbing(0.001));
  job.allocate({users(2)}, [](Seconds now) {
    return now > 1000 && now < 1070 ? 5 * kGiB : static_cast<Bytes>(now) % 7 * 100 * kMiB;
  });
  job.run(kWeek, 60);
  EXPECT_EQ(job.evidence.periods.size(), kMostPeriods);
  const Diagnosis diagnosis = diagnose(job.evidence);
  EXPECT_GE(diagnosis.ledger.total(), 5 * kGiB);
  ASSERT_EQ(diagnosis.findings.size(), 1);
  EXPECT_NEAR(diagnosis.findings[0].per_second / kMiB, 0.001, 0.0001);
  EXPECT_THAT(diagnosis.notes.at(0).explanation.evidence, HasSubstr("5 GiB from train.py:2"));
}

std::string explained(const SimulatedRun& job) {
  return explain_report(job.evidence, diagnose(job.evidence), 200);
}

TEST(Explain, SaysWhyALineWasDismissed) {
  SimulatedRun job;
  job.allocate({users(4)}, [](Seconds /*now*/) { return 300 * kMiB; });
  job.run(10);
  const std::string text = explained(job);
  EXPECT_THAT(text, HasSubstr("Verdict: steady"));
  EXPECT_THAT(
      text,
      HasSubstr(
          "300 MiB at most in live blocks, at train.py:4 in step\n    no   tenths of its time"));
}

TEST(Explain, SaysWhyGrowthIsOnlyANote) {
  SimulatedRun job;
  job.allocate({users(4)}, climbing(1));
  job.run(10);
  const std::string text = explained(job);
  EXPECT_THAT(text, testing::ContainsRegex("no   size: [0-9.]+ MiB \\(needs at least 16 MiB\\)"));
  EXPECT_THAT(text, HasSubstr("no   a search sought its blocks"));
  EXPECT_THAT(text, HasSubstr("No rule applies"));
}

TEST(Explain, SaysWhyARunIsTooShort) {
  SimulatedRun job;
  job.run(1, 0.25);
  EXPECT_THAT(
      explained(job),
      HasSubstr("no   steady: activity, without imports and teardown: 1 s (needs at least 2.5 s)"));
}

TEST(Explain, KeepsNamesFromTheJobAsText) {
  SimulatedRun job;
  job.allocate({python_frame("/project/grows\033[2J.py", 1)}, climbing(10));
  job.allocate({python_frame("/project/stays\033[2J.py", 1)}, [](Seconds /*now*/) { return kGiB; });
  job.run(10);
  EXPECT_THAT(explained(job), testing::AllOf(HasSubstr("grows?[2J.py"), HasSubstr("stays?[2J.py"),
                                             testing::Not(HasSubstr("\033"))));
}

Finding held_at(const Frame& site, const std::optional<std::string>& holder = std::nullopt) {
  return {.explanation = {cause::kHeld}, .site = site, .holder = holder};
}

TEST(Identity, IsTheHolderOrElseTheLine) {
  for (const Across across : {Across::kLines, Across::kNodes, Across::kTime, Across::kRuns}) {
    EXPECT_TRUE(is_same(held_at(users(1), "kept"), held_at(torch(), "kept"), across));
    EXPECT_TRUE(is_same(held_at(users(1), "kept"), held_at(users(1)), across));
    EXPECT_FALSE(is_same(held_at(torch(), "kept"), held_at(users(1)), across));
  }
}

TEST(Identity, ToleratesOnlyWhatMayHaveChanged) {
  const Finding elsewhere = held_at(python_frame("/other/train.py", 1));
  EXPECT_TRUE(is_same(held_at(users(1)), elsewhere, Across::kNodes));
  EXPECT_FALSE(is_same(held_at(users(1)), elsewhere, Across::kLines));
  EXPECT_TRUE(is_same(held_at(users(1)), held_at(users(2)), Across::kRuns));
  EXPECT_FALSE(is_same(held_at(users(1)), held_at(users(2)), Across::kNodes));
  EXPECT_TRUE(is_same(held_at(users(1), "a"), held_at(users(1), "b"), Across::kTime));
  EXPECT_FALSE(is_same(held_at(users(1), "a"), held_at(users(1), "b"), Across::kRuns));
}

TEST(Identity, GoesByTheVariantAndNotByTheWording) {
  const Finding one = held_at(users(1), "kept");
  Finding other = one;
  other.explanation.title = "in other words";
  EXPECT_TRUE(is_same(one, other, Across::kNodes));
  other.explanation.variant = Variant("queue");
  EXPECT_FALSE(is_same(one, other, Across::kNodes));
}

}  // namespace
}  // namespace memwhy
