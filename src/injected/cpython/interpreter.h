// The interpreter in this process, found by its exported symbols.
#pragma once

#include <cstddef>
#include <cstdint>

#include "common/cpython/layout.h"

namespace memwhy::cpython {

// PyMemAllocatorEx
struct Allocator {
  void* context;
  void* (*malloc)(void*, size_t);
  void* (*calloc)(void*, size_t, size_t);
  void* (*realloc)(void*, void*, size_t);
  void (*free)(void*, void*);
};

inline constexpr int kMemoryDomain = 1;
inline constexpr int kObjectDomain = 2;

struct Interpreter {
  uint32_t version = 0;  // As PY_VERSION_HEX. 0 if the process has no Python.
  bool is_free_threaded = false;
  std::optional<Layout> layout;  // Empty if we cannot read this version or build.
  uintptr_t begin = 0;           // The executable or library that holds it.
  uintptr_t end = 0;
  uintptr_t code_type = 0;

  // These only read a variable, so they are safe without the GIL and inside malloc.
  void* (*this_thread)() = nullptr;
  void* (*main_interpreter)() = nullptr;
  int (*is_initialized)() = nullptr;
  int (*is_finalizing)() = nullptr;
  uintptr_t finalizing = 0;  // The word that it reads, for the recorder. 0 if unknown.

  // This is safe there too. From 3.12, a last argument of 0 lets any thread make the call.
  int (*add_pending_call)(void* interpreter, int (*)(void*), void*, int) = nullptr;

  void (*get_allocator)(int domain, Allocator*) = nullptr;
  void (*set_allocator)(int domain, Allocator*) = nullptr;

  [[nodiscard]] bool contains(uintptr_t address) const { return begin <= address && address < end; }
  [[nodiscard]] bool is_running() const {
    return layout && is_initialized() != 0 && is_finalizing() == 0;
  }
};

// It takes the loader's lock, so it must not be called from inside malloc.
Interpreter find_interpreter();

}  // namespace memwhy::cpython
