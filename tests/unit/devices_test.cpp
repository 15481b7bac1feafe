#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "analyze/diagnose.h"
#include "collect/device_accounting.h"
#include "injected/probe/throttle.h"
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

TEST(DeviceAccounting, InAContainerOnlyTheCapacityOfASoleGpuIsKnown) {
  const std::vector<DeviceAccount> counted{{.device = 1, .live = kGiB}};
  std::vector<Gpu> gpus{{80 * kGiB, 0, {{kPid + 1, 2 * kGiB}}}};
  DeviceAccounting accounting(0, kPid);
  accounting.reconcile(counted, gpus);
  EXPECT_EQ(accounting.accounts(counted).at(0).total(), kGiB);
  EXPECT_EQ(accounting.accounts(counted).at(0).capacity, 80 * kGiB);
  gpus.push_back(gpus.front());
  accounting.reconcile(counted, gpus);
  EXPECT_EQ(accounting.accounts(counted).at(0).capacity, 0);
}

TEST(Throttle, HoldsABusyGpuToAFewThousandSamplesASecondAndRecovers) {
  constexpr uint64_t kSecond = 1'000'000'000;
  probe::Throttle throttle{};
  uint64_t now = kSecond;
  const auto samples_in_a_second = [&](double bytes) {
    int samples = 0;
    for (const uint64_t end = now + kSecond; now < end; ++samples) {
      now += static_cast<uint64_t>(static_cast<double>(throttle.interval() * kSecond) / bytes);
      throttle.count_sample(now);
    }
    return samples;
  };
  samples_in_a_second(500e9);
  EXPECT_THAT(samples_in_a_second(500e9), testing::AllOf(testing::Gt(1000), testing::Le(4000)));
  for (int second = 0; second < 30; ++second) samples_in_a_second(50e6);
  EXPECT_EQ(throttle.interval(), protocol::kFirstInterval);
}

std::string advice_after(const FailedAllocation& failed_allocation, Bytes free) {
  SimulatedRun job;
  job.run(1);
  job.evidence.periods.back().devices = {{.device = 1,
                                          .live = failed_allocation.live,
                                          .cached = failed_allocation.cached,
                                          .other = 300 * kMiB,
                                          .capacity = 16 * kGiB,
                                          .free = free}};
  job.evidence.failed_allocations[0] = failed_allocation;
  job.evidence.failed_allocations[0].device = 1;
  job.evidence.failed_allocations[0].time = 2;
  for (const Finding& note : diagnose(job.evidence).notes) {
    if (note.explanation.cause == cause::kDeviceOutOfMemory) return note.explanation.advice;
  }
  return "";
}

TEST(FailedAllocations, EachReasonHasItsAdvice) {
  EXPECT_THAT(advice_after({.requested = 20 * kGiB, .live = kGiB}, 14 * kGiB),
              HasSubstr("larger than the device"));
  EXPECT_THAT(advice_after({.requested = kGiB, .live = kGiB}, 0), HasSubstr("Other processes"));
  EXPECT_THAT(advice_after({.requested = kGiB, .live = 10 * kGiB, .cached = 5 * kGiB}, 0),
              HasSubstr("expandable_segments"));
  EXPECT_THAT(advice_after({.requested = kGiB, .live = 15 * kGiB}, 0), HasSubstr("smaller batch"));
}

}  // namespace
}  // namespace memwhy
