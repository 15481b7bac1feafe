#include "collect/integrations/pytorch.h"

#include <algorithm>

#include "collect/untrusted.h"

namespace memwhy {

std::vector<DeviceAccount> read_pytorch_counters(ProcessId process, protocol::Tables& tables) {
  std::vector<DeviceAccount> accounts;
  for (DeviceId device = 1; device <= protocol::kMaxDevices; ++device) {
    protocol::DeviceCounters& counters = tables.devices[device - 1];
    const uint64_t now = counters.allocated;
    if (counters.reserved == 0) continue;
    const Bytes live = bounded(std::max(now, counters.highest.exchange(now)));
    accounts.push_back({.process = process,
                        .device = device,
                        .live = live,
                        .cached = std::max<Bytes>(0, bounded(counters.reserved) - live),
                        .lowest_live = bounded(std::min(now, counters.lowest.exchange(now)))});
  }
  return accounts;
}

}  // namespace memwhy
