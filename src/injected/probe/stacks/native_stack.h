// Walks the calling thread's native stack.
#pragma once

#include <cstdint>

#include "common/machine/instructions.h"

namespace memwhy::probe {

class NativeStack {
 public:
  // Starts in the function into which this is inlined, which must outlive the walk.
  [[gnu::always_inline]] NativeStack() {
    machine::read_registers(address_, stack_pointer_, frame_pointer_);
  }

  // Moves to the caller. False at the end of the stack, or where it cannot be followed.
  bool next();

  [[nodiscard]] uintptr_t return_address() const { return address_; }
  [[nodiscard]] uintptr_t stack_pointer() const { return stack_pointer_; }

 private:
  bool read(uintptr_t address, uintptr_t& out) const;

  uintptr_t address_;
  uintptr_t stack_pointer_;
  uintptr_t frame_pointer_;
};

// Another library may be loaded where an unloaded one was.
void forget_unwind_rules();

}  // namespace memwhy::probe
