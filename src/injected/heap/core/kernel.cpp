#include "injected/heap/core/kernel.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstring>
#include <ctime>

#include "common/machine/instructions.h"
#include "injected/heap/core/units.h"

// Some watchers patch only the slots of the PLT, which -fno-plt would leave out. The linker drops a
// slot if anything else in the library refers to the same function.
MEMWHY_JUMP_THROUGH_PLT(mmap);
MEMWHY_JUMP_THROUGH_PLT(munmap);
MEMWHY_JUMP_THROUGH_PLT(madvise);
MEMWHY_JUMP_THROUGH_PLT(mremap);

#pragma GCC visibility push(hidden)
extern "C" {
void* memwhy_plt_mmap(void*, size_t, int, int, int, off_t);
int memwhy_plt_munmap(void*, size_t);
int memwhy_plt_madvise(void*, size_t, int);
void* memwhy_plt_mremap(void*, size_t, size_t, int, ...);
}
#pragma GCC visibility pop

namespace memwhy::heap::kernel {
namespace {

constexpr int kCold = 20;  // MADV_COLD, from Linux 5.4, and so not in older headers.

// A watcher's handler may set errno, or reach a cancellation point while we hold a lock.
class InLibc {
 public:
  InLibc() {
    t_in_libc = true;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
  }
  ~InLibc() {
    pthread_setcancelstate(cancel_state_, nullptr);
    t_in_libc = false;
    errno = errno_;
  }
  InLibc(const InLibc&) = delete;
  InLibc& operator=(const InLibc&) = delete;

 private:
  int errno_ = errno;
  int cancel_state_ = 0;
};

void* start(Range range) { return reinterpret_cast<void*>(range.address); }

Mapped map(Range range, int protection) {
  void* result = nullptr;
  {
    const InLibc in_libc;
    result = memwhy_plt_mmap(start(range), range.size, protection,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    if (result == MAP_FAILED) return errno == EEXIST ? Mapped::kOccupied : Mapped::kRefused;
  }
  if (result == start(range)) return Mapped::kYes;
  // Before Linux 4.17 it was only a hint.
  unmap({reinterpret_cast<uintptr_t>(result), range.size});
  return Mapped::kOccupied;
}

bool free_pages(Range range, int advice) {
  const InLibc in_libc;
  return memwhy_plt_madvise(start(range), range.size, advice) == 0;
}

// This changes nothing, but watchers forget the range of any mremap.
void announce(Range range) {
  const InLibc in_libc;
  memwhy_plt_mremap(start(range), range.size, range.size, 0);
}

void advise(Range range, int advice) { call(SYS_madvise, range.address, range.size, advice); }

rusage read_usage(int whose) {
  rusage usage{};
  call(SYS_getrusage, whose, reinterpret_cast<long>(&usage));
  return usage;
}

Seconds read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<Seconds>(time.tv_sec) + static_cast<Seconds>(time.tv_nsec) * 1e-9;
}

}  // namespace

long call(long number, long a, long b, long c, long d, long e, long f) {
  return machine::system_call(number, a, b, c, d, e, f);
}

Mapped map(Range range) { return map(range, PROT_READ | PROT_WRITE); }

bool unmap(Range range) {
  const InLibc in_libc;
  return memwhy_plt_munmap(start(range), range.size) == 0;
}

bool is_mapped(uintptr_t page) {
  unsigned char flag = 0;
  return call(SYS_mincore, page, kPageSize, reinterpret_cast<long>(&flag)) != -ENOMEM;
}

// Old versions of UCX lose mremap's fifth argument, and watchers ignore what it replaces. So the
// move is raw, and they are told of each end by another call.
bool move(Range range, uintptr_t to) {
  free_pages({to, range.size}, MADV_DONTNEED);
  if (call(SYS_mremap, range.address, range.size, range.size, MREMAP_MAYMOVE | MREMAP_FIXED, to) <
      0)
    return false;
  // Someone may have taken the hole already, so it is unmapped only if we can claim it.
  if (map(range, PROT_NONE) == Mapped::kYes) {
    unmap(range);
  } else {
    announce(range);
  }
  return true;
}

void drop(Range range) {
  // Locked pages cannot be dropped.
  if (!free_pages(range, MADV_DONTNEED)) std::memset(start(range), 0, range.size);
}

void free_lazily(Range range) {
  announce(range);  // Old versions of Open MPI ignore MADV_FREE.
  free_pages(range, MADV_FREE);
}

void prefer_huge_pages(Range range) { advise(range, MADV_HUGEPAGE); }

// Merely dropping a part would lower RSS and free nothing until memory runs out.
void split_huge_page(uintptr_t chunk, uintptr_t free_page) {
  advise({chunk, kChunkSize}, MADV_NOHUGEPAGE);
  advise({free_page, kPageSize}, kCold);
}

size_t resident_pages(Range range) {
  unsigned char flags[kChunkPages] = {};
  call(SYS_mincore, range.address, range.size, reinterpret_cast<long>(flags));
  size_t count = 0;
  for (const unsigned char flag : flags) count += flag & 1;
  return count;
}

int64_t page_faults() { return read_usage(RUSAGE_THREAD).ru_minflt; }

int64_t preemptions() { return read_usage(RUSAGE_SELF).ru_nivcsw; }

Seconds now() { return read_clock(CLOCK_MONOTONIC); }

Seconds process_time() { return read_clock(CLOCK_PROCESS_CPUTIME_ID); }

Seconds thread_time() { return read_clock(CLOCK_THREAD_CPUTIME_ID); }

void sleep(Seconds time) {
  const timespec pause{0, static_cast<long>(time * 1e9)};
  call(SYS_nanosleep, reinterpret_cast<long>(&pause));
}

}  // namespace memwhy::heap::kernel
