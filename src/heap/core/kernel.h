// The heap's system calls. They are raw, so that they pass no hook, set no errno, and are no
// cancellation points.
#pragma once

#include <cstddef>
#include <cstdint>

namespace memwhy::heap::kernel {

// The result, or the error negated.
long call(long number, long a = 0, long b = 0, long c = 0, long d = 0, long e = 0, long f = 0);

struct Range {
  uintptr_t address;
  size_t size;
};

enum class Mapped : uint8_t { kYes, kOccupied, kRefused };

// Never replaces what is there.
Mapped map(Range range);
bool unmap(Range range);

// Replaces what is at `to`. If it fails, that may be gone too.
bool move(Range range, uintptr_t to);

// The pages stay mapped, and read as zeros.
void drop(Range range);

// The kernel may take the pages whenever it needs them, until they are written again.
void offer(Range range);

void prefer_huge_pages(Range range);

// Splits the huge page at `chunk`, so that a part can be freed, and keeps it from coming back.
void split_huge_page(uintptr_t chunk, uintptr_t free_page);

// The range lies within one chunk.
size_t resident_pages(Range range);

using Seconds = double;
Seconds now();
Seconds process_time();
Seconds thread_time();
void sleep(Seconds time);

}  // namespace memwhy::heap::kernel
