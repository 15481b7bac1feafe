// Code made at run time has no unwind tables. Most of it keeps a frame pointer, but .NET's short
// methods do not, and following rbp from one would skip its caller.
#pragma once

#include <cstdint>
#include <span>

namespace memwhy::probe {

// `code` follows a call. If it soon returns without restoring rbp, this is how far the return moves
// the stack pointer. Otherwise, and in any doubt, it is 0.
int32_t frameless_size(std::span<const uint8_t> code);

}  // namespace memwhy::probe
