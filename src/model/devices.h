// What was measured of GPUs.
#pragma once

#include <string>

#include "model/units.h"

namespace memwhy {

using DeviceId = uint8_t;  // 0 for the host, and N + 1 for cuda:N.
inline constexpr DeviceId kHost = 0;

inline std::string device_name(DeviceId device) { return "cuda:" + std::to_string(device - 1); }

// One process's memory on one device, at its highest in a period.
struct DeviceAccount {
  ProcessId process = 0;
  DeviceId device = 0;
  Bytes live = 0;    // In PyTorch's tensors.
  Bytes cached = 0;  // What else PyTorch has reserved.
  Bytes other = 0;   // What else the driver counts.
  Bytes lowest_live = 0;
  Bytes capacity = 0;  // Of the whole device. 0 if unknown.
  Bytes free = 0;

  [[nodiscard]] Bytes reserved() const { return live + cached; }
  [[nodiscard]] Bytes total() const { return reserved() + other; }
};

}  // namespace memwhy
