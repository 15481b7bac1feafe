// What the probe learns from PyTorch's allocator for GPUs.
#pragma once

#include <atomic>
#include <cstdint>

namespace memwhy::protocol {

inline constexpr uint32_t kMaxDevices = 32;
inline constexpr uint32_t kMaxFailedAllocationStacks = 1 << 10;

// The allocator's own totals. The recorder resets the extremes at each reading.
struct DeviceCounters {
  std::atomic<uint64_t> allocated;
  std::atomic<uint64_t> reserved;
  std::atomic<uint64_t> lowest;
  std::atomic<uint64_t> highest;
};

// The latest request that a device could not meet. The exception frees most tensors on its way up,
// so those that were live are noted here.
struct FailedAllocation {
  struct StackBytes {
    uint32_t stack;
    uint64_t bytes;
  };

  std::atomic<uint32_t> version;  // Odd while it is being written.
  uint8_t device;
  uint32_t stack;
  uint64_t time_ns;
  uint64_t requested;
  uint64_t allocated;
  uint64_t reserved;
  StackBytes shares[kMaxFailedAllocationStacks];  // A hash table. Empty entries have no bytes.
};

struct DeviceTables {
  DeviceCounters counters[kMaxDevices];  // By CUDA's number.
  FailedAllocation failed_allocation;
};

}  // namespace memwhy::protocol
