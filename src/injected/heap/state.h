// The library's variables.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstddef>

#include "injected/heap/core/heap.h"
#include "injected/heap/maintenance/scavenger.h"

namespace memwhy::heap {

struct Thread {
  pthread_t handle;
  std::atomic<int> id;
};

// The kernel zeroes it in a forked child, even when no fork handler runs. A child has no scavenger,
// so it must keep no cache until it has started its own.
struct alignas(kPageSize) ProcessState {
  Controls controls;
  std::atomic<bool> changing;  // Guards the threads.
  std::atomic<bool> running;
  std::atomic<uint32_t> calls;  // For the scavenger, a bit for each kind.
  std::atomic<int> suspensions;
  std::atomic<Seconds> not_before;
  std::atomic<uint32_t> gauge_request;
  std::atomic<int64_t> reading;
  Thread scavenger;
  Thread gauge;
  bool has_scavenger;
};

inline thread_local bool t_is_main;

extern constinit Heap g_heap;
extern constinit ProcessState g_process;

}  // namespace memwhy::heap
