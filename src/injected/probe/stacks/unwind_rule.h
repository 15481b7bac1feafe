// Reads .eh_frame to learn how to step out of the function at one address.
#pragma once

#include <cstdint>

namespace memwhy::probe {

// On x86-64 the return address lies just below the caller's stack pointer (the CFA), and compilers
// base the CFA on rsp or rbp. So only those two registers need following.
struct UnwindRule {
  enum class Base : uint8_t {
    kUnknown,  // No unwind table covers the address, as in code made at run time.
    kStop,
    kGuessed,  // As kStackPointer, going by the instructions alone.
    kStackPointer,
    kFramePointer,
    kRealigned,  // The CFA is stored at rbp + offset, and the caller's rbp at rbp.
  };

  int32_t offset = 0;
  int16_t saved_frame_pointer = 0;  // Relative to the CFA. 0 if rbp is unchanged.
  Base base = Base::kUnknown;
};

// Takes no lock and allocates nothing.
UnwindRule find_unwind_rule(uintptr_t address);

}  // namespace memwhy::probe
