#include "collect/gpu_monitor.h"

#include <algorithm>
#include <iterator>
#include <optional>

namespace memwhy {

std::vector<DeviceAccount> GpuMonitor::read(WatchedProcesses& processes, const RunClock& clock,
                                            Seconds now) {
  std::optional<std::vector<Gpu>> gpus;
  if (now >= next_driver_read_ &&
      std::ranges::any_of(processes, [](const auto& entry) { return entry.second.uses_gpu(); })) {
    // The driver can be slow to answer without using our processor time, so go by the clock.
    const Seconds start = clock.now();
    gpus = nvml_.read();
    next_driver_read_ = start + std::clamp((clock.now() - start) * 200, 0.25, 10.0);
  }
  std::vector<DeviceAccount> accounts;
  for (auto& [pid, watched] : processes)
    std::ranges::copy(watched.read_devices(gpus), std::back_inserter(accounts));
  return accounts;
}

}  // namespace memwhy
