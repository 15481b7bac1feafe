// Reads the GPU memory of every process, and asks the driver only as often as is cheap.
#pragma once

#include <vector>

#include "collect/clock.h"
#include "collect/nvml.h"
#include "collect/watched_process.h"
#include "model/devices.h"

namespace memwhy {

class GpuMonitor {
 public:
  std::vector<DeviceAccount> read(WatchedProcesses& processes, const RunClock& clock, Seconds now);

 private:
  Nvml nvml_;
  Seconds next_driver_read_ = 0;
};

}  // namespace memwhy
