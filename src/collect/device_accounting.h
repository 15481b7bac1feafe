// Joins PyTorch's counters for one process to the driver's, which are read less often. No I/O.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "collect/nvml.h"
#include "model/devices.h"

namespace memwhy {

// PyTorch has reserved 1.0 GiB on cuda:0 and 4.0 on cuda:1. The driver says that the process uses
// 4.5 GiB of its GPU 0 and 1.3 of its GPU 1. Paired by size, cuda:0 is GPU 1, with 0.3 GiB of other
// memory, and cuda:1 is GPU 0, with 0.5.
class DeviceAccounting {
 public:
  DeviceAccounting(ProcessId id, int pid) : id_(id), pid_(pid) {}

  // `counted` are PyTorch's, from the same time as `gpus`.
  void reconcile(std::vector<DeviceAccount> counted, std::span<const Gpu> gpus);

  [[nodiscard]] std::vector<DeviceAccount> accounts(std::vector<DeviceAccount> counted) const;

 private:
  ProcessId id_;
  int pid_;
  std::vector<DeviceAccount> drivers_;  // With the driver's figures alone.
  std::map<DeviceId, Bytes> emptied_;   // What PyTorch had reserved, where the driver counts less.
};

}  // namespace memwhy
