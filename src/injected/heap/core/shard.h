// One of the heap's independent parts. Nobody ever waits for its lock, so neither a preempted
// thread, a signal handler, a watcher's lock nor a fork can hold the job up.
#pragma once

#include <atomic>

#include "common/machine/instructions.h"
#include "injected/heap/core/density.h"
#include "injected/heap/core/extents.h"
#include "injected/heap/core/header.h"
#include "injected/heap/core/kernel.h"
#include "injected/heap/core/page_store.h"

namespace memwhy::heap {

struct alignas(64) Shard {
  // To a watcher's handler every shard is busy, so it changes no page.
  bool try_lock() {
    return !kernel::t_in_libc && !locked.load(std::memory_order_relaxed) && !locked.exchange(true);
  }

  // For long enough that an ordinary allocation ends, and not a system call.
  bool try_lock_briefly() {
    for (int tries = 0; tries < 32; ++tries) {
      if (try_lock()) return true;
      machine::relax();
    }
    return false;
  }

  void defer(Header& header) {
    header.next_deferred = deferred.load();
    while (!deferred.compare_exchange_weak(header.next_deferred, &header)) continue;
  }

  std::atomic<bool> locked;
  std::atomic<Header*> deferred;  // Freed while it was busy. Whoever unlocks it frees them.
  std::atomic<bool> has_cache;

  // Under the lock.
  bool is_open = false;
  Extents extents;
  PageStore store;
  Density density;
  ChunkTotals reported;  // What the heap's own totals include of this shard.
  Extents::Id last_swept = 0;
};

}  // namespace memwhy::heap
