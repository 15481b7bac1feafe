// Reads that do not fault, for following pointers that may be stale.
#pragma once

#include <cstddef>
#include <cstdint>

#include "common/machine/memory.h"

namespace memwhy::probe {

using machine::kPageSize;

bool page_is_readable(uintptr_t address);

// Lives for one sample, as it remembers which pages it has checked.
class SafeMemory {
 public:
  enum class Owner {
    kThisThread,     // Nobody unmaps it between a check and the read.
    kAnotherThread,  // It may vanish at any moment, so the kernel does the copying.
  };

  explicit SafeMemory(Owner owner) : owner_(owner) {}

  bool read(uintptr_t address, void* out, size_t size);

  // 0 if it cannot be read.
  uintptr_t word(uintptr_t address) {
    uintptr_t value = 0;
    return read(address, &value, sizeof value) ? value : 0;
  }

 private:
  static constexpr size_t kRemembered = 32;
  Owner owner_;
  int pid_ = 0;
  uintptr_t readable_[kRemembered] = {};
};

}  // namespace memwhy::probe
