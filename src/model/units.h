#pragma once

#include <cstdint>
#include <string>

namespace memwhy {

using Bytes = int64_t;
using Seconds = double;
using ProcessId = uint32_t;  // An index into Evidence::processes, not a pid.
using StackId = uint32_t;

inline constexpr Bytes kKiB = 1 << 10;
inline constexpr Bytes kMiB = 1 << 20;
inline constexpr Bytes kGiB = 1 << 30;

struct Rate {
  double bytes = 0;  // In a second, or in a step.
  bool is_per_step = false;
};

std::string size_text(double bytes);              // 650 MiB, 1.5 GiB
std::string rate_text(double bytes_per_second);   // 110 MiB/s, 12 MiB/min
std::string duration_text(Seconds seconds);       // 0.2 s, 40 min
std::string share_text(Bytes part, Bytes whole);  // 93%
std::string count_text(int64_t count);            // 900,000

inline std::string size_text(Bytes bytes) { return size_text(static_cast<double>(bytes)); }

}  // namespace memwhy
