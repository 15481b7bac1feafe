// What the probe learns from PyTorch's allocator for GPUs.
#pragma once

#include <atomic>
#include <cstdint>

namespace memwhy::protocol {

inline constexpr uint32_t kMaxDevices = 32;

// The allocator's own totals. The recorder resets the extremes at each reading.
struct DeviceCounters {
  std::atomic<uint64_t> allocated;
  std::atomic<uint64_t> reserved;
  std::atomic<uint64_t> lowest;
  std::atomic<uint64_t> highest;
};

}  // namespace memwhy::protocol
