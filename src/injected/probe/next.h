// The functions that the job would have called without us. They may be the user's jemalloc.
#pragma once

#include <spawn.h>
#include <sys/types.h>

#include <cstddef>

#include "injected/interpose/next_function.h"

namespace memwhy::probe {

struct Next {
  using Spawn = int (*)(pid_t*, const char*, const posix_spawn_file_actions_t*,
                        const posix_spawnattr_t*, char* const*, char* const*);

  long (*syscall)(long, long, long, long, long, long, long);  // First, for the hook's assembly.
  void* (*malloc)(size_t);
  void (*free)(void*);
  void* (*calloc)(size_t, size_t);
  void* (*realloc)(void*, size_t);
  int (*posix_memalign)(void**, size_t, size_t);
  void* (*aligned_alloc)(size_t, size_t);
  void* (*memalign)(size_t, size_t);
  void* (*valloc)(size_t);
  size_t (*malloc_usable_size)(void*);
  void* (*mmap)(void*, size_t, int, int, int, off_t);
  int (*munmap)(void*, size_t);
  void* (*mremap)(void*, size_t, size_t, int, void*);
  int (*dlclose)(void*);
  int (*execve)(const char*, char* const*, char* const*);
  int (*execvpe)(const char*, char* const*, char* const*);
  Spawn posix_spawn;
  Spawn posix_spawnp;
  void (*exit_now)(int);
};

extern constinit Next g_next asm("memwhy_next");

void resolve_next();

}  // namespace memwhy::probe
