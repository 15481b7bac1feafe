// The library's variables.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstddef>

#include "heap/care/janitor.h"
#include "heap/core/heap.h"

namespace memwhy::heap {

struct Thread {
  pthread_t handle;
  std::atomic<int> id;
};

// The kernel zeroes it in a forked child, even when no fork handler runs. A child has no janitor,
// so it must keep no cache until it has started its own.
struct alignas(kPageSize) Image {
  Controls controls;
  std::atomic<bool> changing;  // Guards the threads.
  std::atomic<bool> running;
  std::atomic<uint32_t> stopping;
  std::atomic<int> holds;
  std::atomic<Seconds> not_before;
  std::atomic<uint32_t> gauge_request;
  std::atomic<Pressure> pressure;
  Thread janitor;
  Thread gauge;
  bool has_janitor;
};

extern constinit Heap g_heap;
extern constinit Image g_image;

}  // namespace memwhy::heap
