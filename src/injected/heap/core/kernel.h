// The heap's system calls. None sets errno or is a cancellation point.
//
// MPI libraries remember which pages a network card may use, and watch libc's mapping functions to
// learn when an address gets other pages. So every call that maps, moves or frees pages goes
// through libc. The rest are raw, since some watchers forget a range on any call that names it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace memwhy::heap::kernel {

// The result, or the error negated.
long call(long number, long a = 0, long b = 0, long c = 0, long d = 0, long e = 0, long f = 0);

// Set while this thread is in one of our calls to libc. Any malloc or free then comes from a
// watcher's handler, which may hold a lock, and so must not cause another call.
inline thread_local bool t_in_libc;

struct Range {
  uintptr_t address;
  size_t size;
};

enum class Mapped : uint8_t { kYes, kOccupied, kRefused };

// Never replaces what is there.
Mapped map(Range range);
bool unmap(Range range);
bool is_mapped(uintptr_t page);

// Replaces what is at `to`. If it fails, that may be gone too.
bool move(Range range, uintptr_t to);

// The pages stay mapped, and read as zeros.
void drop(Range range);

// The kernel may take the pages whenever it needs them, until they are written again.
void free_lazily(Range range);

void prefer_huge_pages(Range range);

// Splits the huge page at `chunk`, so that a part can be freed, and keeps it from coming back.
void split_huge_page(uintptr_t chunk, uintptr_t free_page);

// The range lies within one chunk.
size_t resident_pages(Range range);

// Of the calling thread, so far.
int64_t page_faults();
// How often a thread of this process has been pushed off its core, so far.
int64_t preemptions();

using Seconds = double;
Seconds now();
Seconds process_time();
Seconds thread_time();
void sleep(Seconds time);

}  // namespace memwhy::heap::kernel
