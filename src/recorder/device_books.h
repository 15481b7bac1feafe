// Joins PyTorch's counters for one process to the driver's, which are read less often. No I/O.
#pragma once

#include <span>
#include <vector>

#include "evidence/devices.h"
#include "recorder/nvml.h"

namespace memwhy {

class DeviceBooks {
 public:
  DeviceBooks(ProcessId id, int pid) : id_(id), pid_(pid) {}

  // `counted` are PyTorch's, from the same time as `gpus`.
  void reconcile(std::vector<DeviceAccount> counted, std::span<const Gpu> gpus);

  [[nodiscard]] std::vector<DeviceAccount> accounts(std::vector<DeviceAccount> counted) const;

 private:
  ProcessId id_;
  int pid_;
  std::vector<DeviceAccount> drivers_;  // With the driver's figures alone.
};

}  // namespace memwhy
