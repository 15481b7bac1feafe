// Reads what PyTorch's GPU allocator has reported to one process's probe.
#pragma once

#include <vector>

#include "common/protocol/tables.h"
#include "model/devices.h"

namespace memwhy {

// Of each device in use, with their extremes since the last call.
std::vector<DeviceAccount> read_pytorch_counters(ProcessId process, protocol::Tables& tables);

}  // namespace memwhy
