// Walks the calling thread's native stack.
#pragma once

#include <cstdint>

namespace memwhy::probe {

class NativeStack {
 public:
  // Starts in the function into which this is inlined, which must outlive the walk.
  [[gnu::always_inline]] NativeStack() {
    asm volatile("mov %%rbp, %2\n mov %%rsp, %1\n lea 0(%%rip), %0"
                 : "=a"(address_), "=c"(stack_pointer_), "=d"(frame_pointer_));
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
