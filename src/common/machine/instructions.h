// What must be written in x86-64's own instructions.
#pragma once

#include <cstdint>

namespace memwhy::machine {

// DWARF's numbers for rbp, rsp and rip.
inline constexpr uint64_t kFramePointer = 6;
inline constexpr uint64_t kStackPointer = 7;
inline constexpr uint64_t kReturnAddress = 16;

// Of the function into which this is inlined.
[[gnu::always_inline]] inline void read_registers(uintptr_t& address, uintptr_t& stack_pointer,
                                                  uintptr_t& frame_pointer) {
  asm volatile("mov %%rbp, %2\n mov %%rsp, %1\n lea 0(%%rip), %0"
               : "=a"(address), "=c"(stack_pointer), "=d"(frame_pointer));
}

// For each turn of a loop that waits for a lock.
inline void relax() { __builtin_ia32_pause(); }

// Past libc, and so past anything that stands in front of it. It returns the result, or the error
// negated.
inline long system_call(long number, long a = 0, long b = 0, long c = 0, long d = 0, long e = 0,
                        long f = 0) {
  register long fourth asm("r10") = d;
  register long fifth asm("r8") = e;
  register long sixth asm("r9") = f;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(a), "S"(b), "d"(c), "r"(fourth), "r"(fifth), "r"(sixth)
               : "rcx", "r11", "memory");
  return number;
}

}  // namespace memwhy::machine

// Defines the hidden function memwhy_plt_NAME, which jumps to NAME through its slot in the PLT.
#define MEMWHY_JUMP_THROUGH_PLT(name)    \
  asm(".pushsection .text\n"             \
      ".globl memwhy_plt_" #name         \
      "\n"                               \
      ".hidden memwhy_plt_" #name        \
      "\n"                               \
      ".type memwhy_plt_" #name          \
      ", @function\n"                    \
      "memwhy_plt_" #name ": jmp " #name \
      "@PLT\n"                           \
      ".popsection")

// Defines `syscall`, with no frame of its own. For mmap, munmap and mremap it jumps to the function
// `mapping`, and for any other call to the address in the variable `next`.
#define MEMWHY_DISPATCH_SYSCALL(mapping, next) \
  asm(".pushsection .text\n"                   \
      ".globl syscall\n"                       \
      ".type syscall, @function\n"             \
      "syscall: .cfi_startproc\n"              \
      "endbr64\n"                              \
      ".irp number, 9, 11, 25\n"               \
      "cmp $\\number, %rdi\n"                  \
      "je " #mapping                           \
      "\n"                                     \
      ".endr\n"                                \
      "jmp *" #next                            \
      "(%rip)\n"                               \
      ".cfi_endproc\n"                         \
      ".size syscall, . - syscall\n"           \
      ".popsection")
