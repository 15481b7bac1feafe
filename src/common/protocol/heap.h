// What the other parts know of the heap library.
#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

namespace memwhy::protocol {

inline constexpr std::string_view kHeapLibrary = "libmemwhy_heap.so";
inline constexpr char kHeapVariable[] = "MEMWHY_HEAP";  // "steady", the default, or "lean".
// Under --limit: a file with the lines "limit: BYTES" and "used: BYTES", which memwhy keeps fresh.
inline constexpr char kHeapRoomVariable[] = "MEMWHY_HEAP_ROOM";

// Far from where the kernel puts anything by itself, so the heap needs no reservation.
inline constexpr uintptr_t kHeapBegin = 0x3000'0000'0000;
inline constexpr uintptr_t kHeapEnd = 0x5100'0000'0000;

constexpr bool is_in_heap(uintptr_t address) {
  return address - kHeapBegin < kHeapEnd - kHeapBegin;
}

// The function of this name in the allocator below the heap.
inline constexpr char kHeapNextEntry[] = "memwhy_heap_next";
using HeapNext = void*(const char* name);

// From then on, this process keeps the size of its cache there.
inline constexpr char kHeapPublishEntry[] = "memwhy_heap_publish";
using HeapPublish = void(std::atomic<uint64_t>* cached);

}  // namespace memwhy::protocol
