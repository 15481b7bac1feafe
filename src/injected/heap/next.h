// The allocator below us, which takes small blocks and whatever we decline.
#pragma once

#include <cstddef>

#include "injected/interpose/next_function.h"

namespace memwhy::heap {

struct Next {
  void* (*malloc)(size_t);
  void (*free)(void*);
  void* (*calloc)(size_t, size_t);
  void* (*realloc)(void*, size_t);
  int (*posix_memalign)(void**, size_t, size_t);
  void* (*aligned_alloc)(size_t, size_t);
  void* (*memalign)(size_t, size_t);
  size_t (*malloc_usable_size)(void*);
  int (*malloc_trim)(size_t);
  int (*unshare)(int);
  int (*setns)(int, int);
};

extern constinit Next g_next;

void resolve_next();

}  // namespace memwhy::heap
