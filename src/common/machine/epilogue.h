// Code made at run time has no unwind tables. Most of it keeps a frame pointer, but .NET's short
// methods do not, and following rbp from one would skip its caller.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

namespace memwhy::machine {

inline constexpr uint8_t kAddToStackPointer[] = {0x48, 0x83, 0xc4};
inline constexpr uint8_t kPopRbx = 0x5b;
inline constexpr uint8_t kPopRbp = 0x5d;
inline constexpr uint8_t kHighRegister = 0x41;  // Before 0x5c to 0x5f, it pops r12 to r15.
inline constexpr uint8_t kReturn = 0xc3;
inline constexpr uint8_t kTrap = 0xcc;

// Of "add rsp, N; pop...; ret" at the start of `code`, or 0.
inline int32_t size_of_epilogue(std::span<const uint8_t> code) {
  int32_t size = 8;
  size_t at = 0;
  if (code.size() > 4 && std::ranges::equal(code.first(3), kAddToStackPointer) && code[3] < 0x80) {
    size += code[3];
    at = 4;
  }
  for (; at + 1 < code.size(); size += 8) {
    if (code[at] == kPopRbx) {
      at += 1;
    } else if (code[at] == kHighRegister && (code[at + 1] & 0xfc) == 0x5c) {
      at += 2;
    } else {
      break;
    }
  }
  return at < code.size() && code[at] == kReturn && size % 16 == 0 ? size : 0;
}

// `code` follows a call. If it soon returns without restoring rbp, this is how far the return moves
// the stack pointer. Otherwise, and in any doubt, it is 0.
inline int32_t frameless_size(std::span<const uint8_t> code) {
  for (size_t at = 0; at < code.size(); ++at) {
    // What follows either may be another function.
    if (code[at] == kTrap || (code[at] == kPopRbp && (at == 0 || code[at - 1] != kHighRegister)))
      break;
    if (const int32_t size = size_of_epilogue(code.subspan(at))) return size;
  }
  return 0;
}

}  // namespace memwhy::machine
