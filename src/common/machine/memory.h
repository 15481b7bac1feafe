// How x86-64 Linux lays out memory. This folder has all that another processor would change.
#pragma once

#include <cstdint>

namespace memwhy::machine {

inline constexpr uint64_t kPageSize = 4096;
inline constexpr uint64_t kHugePageSize = 2 << 20;
inline constexpr int kAddressBits = 47;  // Of a process's own addresses.

// A function may use so much below its stack pointer.
inline constexpr uint64_t kRedZone = 128;
// Where glibc keeps the list of robust mutexes in a thread's descriptor.
inline constexpr uint64_t kRobustListOffset = 0x2e0;

constexpr bool is_user_address(uint64_t address) { return address >> kAddressBits == 0; }

}  // namespace memwhy::machine
