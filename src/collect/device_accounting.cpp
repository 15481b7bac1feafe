#include "collect/device_accounting.h"

#include <algorithm>
#include <functional>

namespace memwhy {
namespace {

// In a container the driver may give the host's pids. The process is then taken for the user that
// has the least more than PyTorch has reserved. That settles the device, but not what else it has.
const Gpu* likeliest_gpu(const DeviceAccount& counted, std::span<const Gpu> gpus) {
  const Gpu* best = gpus.size() == 1 ? gpus.data() : nullptr;
  Bytes least = INT64_MAX;
  for (const Gpu& gpu : gpus) {
    for (const auto& [pid, used] : gpu.used) {
      if (used < counted.reserved() || used >= least) continue;
      least = used;
      best = &gpu;
    }
  }
  return best;
}

}  // namespace

// A process numbers its devices by settings that it can change as it runs, and the driver has its
// own order. So the two are paired by size.
void DeviceAccounting::reconcile(std::vector<DeviceAccount> counted, std::span<const Gpu> gpus) {
  drivers_.clear();
  emptied_.clear();
  for (size_t index = 0; index < gpus.size(); ++index) {
    const Gpu& gpu = gpus[index];
    const auto used = gpu.used.find(pid_);
    if (used == gpu.used.end()) continue;
    drivers_.push_back({.process = id_,
                        .device = static_cast<DeviceId>(index + 1),
                        .other = used->second,
                        .capacity = gpu.capacity,
                        .free = gpu.free});
  }
  if (drivers_.empty()) {
    for (const DeviceAccount& account : counted) {
      if (const Gpu* gpu = likeliest_gpu(account, gpus))
        drivers_.push_back({.process = id_,
                            .device = account.device,
                            .capacity = gpu->capacity,
                            .free = gpu->free});
    }
    return;
  }
  std::ranges::stable_sort(counted, std::greater(), &DeviceAccount::reserved);
  std::ranges::stable_sort(drivers_, std::greater(), &DeviceAccount::other);
  for (size_t at = 0; at < drivers_.size(); ++at) {
    DeviceAccount& account = drivers_[at];
    if (at < counted.size()) {
      account.device = counted[at].device;
      // After empty_cache(), PyTorch's figure is stale until the next tensor.
      if (account.other < counted[at].reserved()) emptied_[account.device] = counted[at].reserved();
      account.other = std::max<Bytes>(
          0, account.other -
                 (emptied_.contains(account.device) ? counted[at].live : counted[at].reserved()));
    } else {
      while (std::ranges::count(std::span(drivers_).first(at), account.device,
                                &DeviceAccount::device) > 0)
        ++account.device;
    }
  }
}

std::vector<DeviceAccount> DeviceAccounting::accounts(std::vector<DeviceAccount> counted) const {
  for (const DeviceAccount& drivers : drivers_) {
    const auto account = std::ranges::find(counted, drivers.device, &DeviceAccount::device);
    if (account == counted.end()) {
      counted.push_back(drivers);
    } else {
      const auto stale = emptied_.find(drivers.device);
      if (stale != emptied_.end() && stale->second == account->reserved()) account->cached = 0;
      account->other = drivers.other;
      account->capacity = drivers.capacity;
      account->free = drivers.free;
    }
  }
  return counted;
}

}  // namespace memwhy
