#include "heap/core/kernel.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstring>
#include <ctime>

#include "heap/core/units.h"

namespace memwhy::heap::kernel {
namespace {

bool advise(Range range, int advice) {
  return call(SYS_madvise, range.address, range.size, advice) == 0;
}

Seconds read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<Seconds>(time.tv_sec) + static_cast<Seconds>(time.tv_nsec) * 1e-9;
}

}  // namespace

long call(long number, long a, long b, long c, long d, long e, long f) {
  register long fourth asm("r10") = d;
  register long fifth asm("r8") = e;
  register long sixth asm("r9") = f;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(a), "S"(b), "d"(c), "r"(fourth), "r"(fifth), "r"(sixth)
               : "rcx", "r11", "memory");
  return number;
}

Mapped map(Range range) {
  const long result = call(SYS_mmap, range.address, range.size, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
  if (result < 0) return result == -EEXIST ? Mapped::kOccupied : Mapped::kRefused;
  if (static_cast<uintptr_t>(result) == range.address) return Mapped::kYes;
  unmap({static_cast<uintptr_t>(result), range.size});  // Before Linux 4.17 it was only a hint.
  return Mapped::kOccupied;
}

bool unmap(Range range) { return call(SYS_munmap, range.address, range.size) == 0; }

bool move(Range range, uintptr_t to) {
  return call(SYS_mremap, range.address, range.size, range.size, MREMAP_MAYMOVE | MREMAP_FIXED,
              to) > 0;
}

void drop(Range range) {
  // Locked pages cannot be dropped.
  if (!advise(range, MADV_DONTNEED))
    std::memset(reinterpret_cast<void*>(range.address), 0, range.size);
}

void offer(Range range) { advise(range, MADV_FREE); }

void prefer_huge_pages(Range range) { advise(range, MADV_HUGEPAGE); }

// Merely dropping a part would lower RSS and free nothing until memory runs out.
void split_huge_page(uintptr_t chunk, uintptr_t free_page) {
  advise({chunk, kChunkSize}, MADV_NOHUGEPAGE);
  advise({free_page, kPageSize}, MADV_COLD);
}

size_t resident_pages(Range range) {
  unsigned char flags[kChunkPages] = {};
  call(SYS_mincore, range.address, range.size, reinterpret_cast<long>(flags));
  size_t count = 0;
  for (const unsigned char flag : flags) count += flag & 1;
  return count;
}

Seconds now() { return read_clock(CLOCK_MONOTONIC); }

Seconds process_time() { return read_clock(CLOCK_PROCESS_CPUTIME_ID); }

Seconds thread_time() { return read_clock(CLOCK_THREAD_CPUTIME_ID); }

void sleep(Seconds time) {
  const timespec pause{0, static_cast<long>(time * 1e9)};
  call(SYS_nanosleep, reinterpret_cast<long>(&pause));
}

}  // namespace memwhy::heap::kernel
