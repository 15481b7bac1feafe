// What a holder search is given: its time, and where to look.

#include "analyze/search_policy.h"

#include <gtest/gtest.h>

#include "simulated_run.h"

namespace memwhy {
namespace {

class SearchPolicyTest : public testing::Test {
 protected:
  void search_at(Seconds time, SearchOutcome outcome, Seconds pause = 0.25) {
    job_.evidence.searches.push_back(
        {.time = time, .pause = pause, .outcome = outcome, .targets = {{stack_, {}, kMiB, kMiB}}});
  }

  // All zero if there is no search.
  SearchBudget budget_at(Seconds time) {
    job_.run(time, time / 100);
    return plan_requests(job_.evidence).searches[0].budget;
  }

  SimulatedRun job_;
  StackId stack_ = job_.allocate({python_frame("/project/train.py", 1)}, climbing(5));
};

TEST_F(SearchPolicyTest, KeepsThePauseShortWhileSearchesFinish) {
  EXPECT_NEAR(budget_at(2).pause, 0.25, 0.04);
  search_at(2, SearchOutcome::kComplete);
  EXPECT_NEAR(budget_at(1000).pause, 0.25, 0.04);
}

TEST_F(SearchPolicyTest, LetsASearchWaitForACoreAfterOneFellShort) {
  const SearchBudget first = budget_at(2);
  search_at(2, SearchOutcome::kOutOfTime);
  const SearchBudget second = budget_at(5);
  EXPECT_EQ(second.work, first.work);
  EXPECT_GT(second.pause, 2 * first.pause);
}

TEST_F(SearchPolicyTest, LetsOnlyALongRunPayForMore) {
  search_at(2, SearchOutcome::kOutOfTime);
  search_at(5, SearchOutcome::kOutOfTime, 0.7);
  EXPECT_EQ(budget_at(20).pause, 0);
  const SearchBudget late = budget_at(1000);
  EXPECT_EQ(late.work, 2);
  EXPECT_EQ(late.pause, 2);
}

TEST_F(SearchPolicyTest, KeepsASearchForANewLineAfterOneWaitedForACore) {
  search_at(2, SearchOutcome::kOutOfTime, 0.3);
  search_at(5, SearchOutcome::kOutOfTime, budget_at(5).pause + 0.05);
  job_.allocate({python_frame("/project/train.py", 2)},
                [](Seconds now) { return climbing(20)(now - 5); });
  EXPECT_GT(budget_at(8).pause, 0);
}

TEST_F(SearchPolicyTest, NamesThePackageThatAllocatesMost) {
  job_.allocate({python_frame("/project/train.py", 2),
                 python_frame("/env/site-packages/matplotlib/backends/agg.py", 9)},
                climbing(50));
  job_.run(3);
  EXPECT_EQ(plan_requests(job_.evidence).searches.at(0).package, "-packages/matplotlib/");
}

}  // namespace
}  // namespace memwhy
