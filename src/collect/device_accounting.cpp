#include "collect/device_accounting.h"

#include <algorithm>
#include <functional>

namespace memwhy {

// A process numbers its devices by settings that it can change as it runs, and the driver has its
// own order. So the two are paired by size.
void DeviceAccounting::reconcile(std::vector<DeviceAccount> counted, std::span<const Gpu> gpus) {
  drivers_.clear();
  for (size_t index = 0; index < gpus.size(); ++index) {
    const Gpu& gpu = gpus[index];
    const auto used = gpu.used.find(pid_);
    if (used == gpu.used.end() && (gpus.size() > 1 || counted.empty())) continue;
    drivers_.push_back({.process = id_,
                        .device = static_cast<DeviceId>(index + 1),
                        .other = used != gpu.used.end() ? used->second : 0,
                        .capacity = gpu.capacity,
                        .free = gpu.free});
  }
  std::ranges::stable_sort(counted, std::greater(), &DeviceAccount::reserved);
  std::ranges::stable_sort(drivers_, std::greater(), &DeviceAccount::other);
  for (size_t at = 0; at < drivers_.size(); ++at) {
    DeviceAccount& account = drivers_[at];
    if (at < counted.size()) {
      account.device = counted[at].device;
      account.other = std::max<Bytes>(0, account.other - counted[at].reserved());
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
      account->other = drivers.other;
      account->capacity = drivers.capacity;
      account->free = drivers.free;
    }
  }
  return counted;
}

}  // namespace memwhy
