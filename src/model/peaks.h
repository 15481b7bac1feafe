// What was live at one instant: a memory's highest, or when a request was refused.
#pragma once

#include <cstdint>
#include <vector>

#include "common/protocol/tables.h"
#include "model/devices.h"
#include "model/units.h"

namespace memwhy {

// Like blocks from one stack.
struct BlockGroup {
  StackId stack = 0;
  protocol::BlockKind kind = protocol::BlockKind::kNone;
  int64_t module = 0;  // The address of the PyTorch module whose forward pass made them, or 0.
  Bytes size = 0;      // Of each. 0 for small blocks of any size, and where it is not known.
  Bytes bytes = 0;     // Resident.
  Seconds first_born = 0;
  Seconds last_born = 0;
};

// Of one process in one memory.
struct Snapshot {
  ProcessId process = 0;
  DeviceId device = kHost;
  Seconds time = 0;
  std::vector<BlockGroup> groups;

  [[nodiscard]] Bytes total() const {
    Bytes sum = 0;
    for (const BlockGroup& group : groups) sum += group.bytes;
    return sum;
  }
};

// The last request of one process that could not be met.
struct FailedAllocation : Snapshot {
  StackId stack = 0;
  Bytes requested = 0;
  Bytes live = 0;  // These two are PyTorch's, for a GPU.
  Bytes cached = 0;
  bool went_on = false;  // The same thread got a large block of that memory later.
};

}  // namespace memwhy
