#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "analyze/diagnose.h"
#include "collect/device_accounting.h"
#include "simulated_run.h"

namespace memwhy {
namespace {

using testing::HasSubstr;

constexpr int kPid = 7;

TEST(DeviceAccounting, PairsDevicesThatTheProcessNumbersInItsOwnWay) {
  const std::vector<DeviceAccount> counted{{.device = 1, .live = kGiB},
                                           {.device = 2, .live = 4 * kGiB}};
  const std::vector<Gpu> gpus{{80 * kGiB, 0, {{kPid + 1, 9 * kGiB}}},
                              {40 * kGiB, 0, {{kPid, 4 * kGiB + 500 * kMiB}}},
                              {24 * kGiB, 0, {{kPid, kGiB + 300 * kMiB}}}};
  DeviceAccounting accounting(0, kPid);
  accounting.reconcile(counted, gpus);
  const auto accounts = accounting.accounts(counted);
  ASSERT_EQ(accounts.size(), 2);
  EXPECT_EQ(std::pair(accounts[0].other, accounts[0].capacity), std::pair(300 * kMiB, 24 * kGiB));
  EXPECT_EQ(std::pair(accounts[1].other, accounts[1].capacity), std::pair(500 * kMiB, 40 * kGiB));
}

TEST(DeviceAccounting, InAContainerTheDeviceIsThatOfTheLikeliestUser) {
  const std::vector<DeviceAccount> counted{{.device = 1, .live = kGiB}};
  const std::vector<Gpu> gpus{{80 * kGiB, 0, {{kPid + 1, 9 * kGiB}, {kPid + 2, 500 * kMiB}}},
                              {24 * kGiB, 0, {{kPid + 3, kGiB + 400 * kMiB}}}};
  DeviceAccounting accounting(0, kPid);
  accounting.reconcile(counted, gpus);
  EXPECT_EQ(accounting.accounts(counted).at(0).total(), kGiB);
  EXPECT_EQ(accounting.accounts(counted).at(0).capacity, 24 * kGiB);
}

TEST(DeviceAccounting, ACacheThatTheDriverNoLongerCountsWasEmptied) {
  const std::vector<DeviceAccount> counted{{.device = 1, .live = kGiB, .cached = 8 * kGiB}};
  DeviceAccounting accounting(0, kPid);
  accounting.reconcile(counted, std::vector<Gpu>{{80 * kGiB, 0, {{kPid, kGiB + 400 * kMiB}}}});
  const DeviceAccount account = accounting.accounts(counted).at(0);
  EXPECT_EQ(std::pair(account.cached, account.other), std::pair(Bytes{0}, 400 * kMiB));
}

std::string advice_after(Bytes requested, Bytes live, Bytes cached, Bytes free) {
  SimulatedRun job;
  job.run(1);
  job.evidence.periods.back().devices = {{.device = 1,
                                          .live = live,
                                          .cached = cached,
                                          .other = 300 * kMiB,
                                          .capacity = 16 * kGiB,
                                          .free = free}};
  FailedAllocation& failure = job.evidence.failed_allocations[0];
  failure.device = 1;
  failure.time = 2;
  failure.requested = requested;
  failure.live = live;
  failure.cached = cached;
  for (const Finding& note : diagnose(job.evidence).notes) {
    if (note.explanation.cause == cause::kDeviceOutOfMemory) return note.explanation.advice;
  }
  return "";
}

TEST(FailedAllocations, EachReasonHasItsAdvice) {
  EXPECT_THAT(advice_after(20 * kGiB, kGiB, 0, 14 * kGiB), HasSubstr("larger than the device"));
  EXPECT_THAT(advice_after(kGiB, kGiB, 0, 0), HasSubstr("Other processes"));
  EXPECT_THAT(advice_after(kGiB, 10 * kGiB, 5 * kGiB, 0), HasSubstr("expandable_segments"));
  EXPECT_THAT(advice_after(kGiB, 15 * kGiB, 0, 0), HasSubstr("smaller batch"));
}

}  // namespace
}  // namespace memwhy
