#include "collect/integrations/pytorch.h"

#include <algorithm>
#include <map>

#include "collect/untrusted.h"

namespace memwhy {

std::vector<DeviceAccount> PyTorchAllocator::read_devices() {
  std::vector<DeviceAccount> accounts;
  for (DeviceId device = 1; device <= protocol::kMaxDevices; ++device) {
    protocol::DeviceCounters& counters = tables_.devices.counters[device - 1];
    const uint64_t now = counters.allocated;
    if (counters.reserved == 0) continue;
    const Bytes live = bounded(std::max(now, counters.highest.exchange(now)));
    accounts.push_back({.process = process_,
                        .device = device,
                        .live = live,
                        .cached = std::max<Bytes>(0, bounded(counters.reserved) - live),
                        .lowest_live = bounded(std::min(now, counters.lowest.exchange(now)))});
  }
  return accounts;
}

std::optional<FailedAllocation> PyTorchAllocator::take_failed_allocation(const RunClock& clock) {
  const protocol::FailedAllocation& noted = tables_.devices.failed_allocation;
  // A sequence lock: the version is odd while the probe writes.
  const uint32_t version = noted.version;
  if (version == failed_allocation_version_ || version % 2 != 0) return std::nullopt;
  std::map<StackId, Bytes> shares;
  for (const auto [stack, bytes] : noted.shares) {
    if (bytes == 0) continue;
    Bytes& sum = shares[stacks_.translate(stack)];
    sum = bounded(sum + bounded(bytes));
  }
  const Bytes live = bounded(noted.allocated);
  FailedAllocation failed_allocation{process_,
                                     noted.device,
                                     std::clamp(clock.at(noted.time_ns), 0.0, clock.now()),
                                     stacks_.translate(noted.stack),
                                     bounded(noted.requested),
                                     live,
                                     std::max<Bytes>(0, bounded(noted.reserved) - live),
                                     {shares.begin(), shares.end()}};
  if (noted.version != version) return std::nullopt;
  failed_allocation_version_ = version;
  return failed_allocation;
}

}  // namespace memwhy
