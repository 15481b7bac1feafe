// When a search is made, and what it may cost.

#include "analyze/search_policy.h"

#include <gtest/gtest.h>

#include "simulated_run.h"

namespace memwhy {
namespace {

class SearchPolicyTest : public testing::Test {
 protected:
  // It follows the policy, with searches that take so long each. Returns their times.
  std::vector<Seconds> follow(Seconds length, Seconds work,
                              SearchOutcome outcome = SearchOutcome::kComplete) {
    std::vector<Seconds> times;
    for (Seconds time = job_.evidence.duration() + 2; time < length; time *= 1.15) {
      job_.run(time, time / 40);
      const auto order = plan_requests(job_.evidence).search;
      if (!order) continue;
      Search& search = job_.evidence.searches.emplace_back(
          Search{.time = job_.evidence.duration(), .work = work, .outcome = outcome});
      for (const StackId stack : order->stacks) search.targets.push_back({stack, {}, kMiB, kMiB});
      times.push_back(time);
    }
    return times;
  }

  SimulatedRun job_;
  StackId stack_ = job_.allocate({python_frame("/project/train.py", 1)}, climbing(5));
};

TEST_F(SearchPolicyTest, SearchesEarlyAndThenEverMoreRarely) {
  const std::vector<Seconds> times = follow(3600, 0.01);
  EXPECT_LT(times.at(1), 5);
  EXPECT_GT(times.back(), 1500);
  EXPECT_LT(times.size(), 16);
}

TEST_F(SearchPolicyTest, CostlySearchesTakeUnderOnePercentOfALongRun) {
  const std::vector<Seconds> times = follow(3600, 5);
  EXPECT_GE(times.size(), 3);
  EXPECT_LT(5 * times.size(), 36);
}

TEST_F(SearchPolicyTest, ANewLineIsSoughtWhateverEarlierOnesCost) {
  follow(20, 5);
  const StackId late = job_.allocate({python_frame("/project/train.py", 2)}, [](Seconds now) {
    return climbing(20)(std::max(0.0, now - 20));
  });
  job_.run(25);
  EXPECT_TRUE(plan_requests(job_.evidence).search.value().stacks.contains(late));
}

TEST_F(SearchPolicyTest, ASearchOfALinesMinorStackSaysNothingOfTheOneThatGrows) {
  follow(20, 5);
  const StackId major =
      job_.allocate({python_frame("/project/train.py", 1), native_frame("f")},
                    [](Seconds now) { return climbing(400)(std::max(0.0, now - 20)); });
  job_.run(25);
  EXPECT_TRUE(plan_requests(job_.evidence).search.value().stacks.contains(major));
}

TEST_F(SearchPolicyTest, OneAnswerIsEnoughOnlyIfMostOfItHasABound) {
  const auto is_sought_again = [&](Bytes bounded) {
    job_.evidence.searches = {
        {.time = 2,
         .outcome = SearchOutcome::kComplete,
         .hops = {{.link = Link::kModule}, {.parent = 0, .capacity = 128}},
         .targets = {{stack_, 0, kMiB, kMiB}, {stack_, 1, bounded, bounded}}}};
    return plan_requests(job_.evidence).search.has_value();
  };
  job_.run(6);
  EXPECT_TRUE(is_sought_again(kKiB));
  EXPECT_FALSE(is_sought_again(9 * kMiB));
}

TEST_F(SearchPolicyTest, ACacheThatItsLibraryBoundsIsNotSought) {
  const StackId kernels = job_.allocate(
      {python_frame("/project/train.py", 1), native_frame("dnnl_primitive_create")}, climbing(2));
  job_.run(5);
  const SearchOrder order = plan_requests(job_.evidence).search.value();
  EXPECT_TRUE(order.stacks.contains(stack_));
  EXPECT_FALSE(order.stacks.contains(kernels));
}

TEST(SearchPolicy, SmallGrowthInALargeHeapWaitsUntilItsSearchIsCheap) {
  const auto is_searched = [](double rate, Bytes objects, Seconds after) {
    SimulatedRun job;
    job.allocate({python_frame("/project/train.py", 1)}, climbing(rate));
    job.set(Part::kPythonArenas, [=](Seconds /*now*/) { return objects; });
    job.run(after, after / 100);
    return plan_requests(job.evidence).search.has_value();
  };
  EXPECT_TRUE(is_searched(0.5, 5 * kMiB, 10));
  EXPECT_FALSE(is_searched(0.5, 120 * kMiB, 10));
  EXPECT_TRUE(is_searched(3, 120 * kMiB, 2));
  EXPECT_TRUE(is_searched(0.01, 120 * kMiB, 1000));
}

TEST_F(SearchPolicyTest, HardlyTriesAProcessThatItCannotRead) {
  EXPECT_LE(follow(3600, 0.01, SearchOutcome::kNoRuntime).size(), 6);
}

}  // namespace
}  // namespace memwhy
