// Reads what PyTorch's GPU allocator has reported to one process's probe.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "collect/clock.h"
#include "collect/symbols/stack_translator.h"
#include "common/protocol/tables.h"
#include "model/devices.h"

namespace memwhy {

class PyTorchAllocator {
 public:
  PyTorchAllocator(ProcessId process, protocol::Tables& tables, StackTranslator& stacks)
      : process_(process), tables_(tables), stacks_(stacks) {}

  // The counters of each device in use, with their extremes since the last call.
  std::vector<DeviceAccount> read_devices();

  // The latest request that a device refused, once.
  std::optional<FailedAllocation> take_failed_allocation(const RunClock& clock);

 private:
  ProcessId process_;
  protocol::Tables& tables_;
  StackTranslator& stacks_;
  uint32_t failed_allocation_version_ = 0;
};

}  // namespace memwhy
