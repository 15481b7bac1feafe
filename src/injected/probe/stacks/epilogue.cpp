#include "injected/probe/stacks/epilogue.h"

#include <algorithm>

namespace memwhy::probe {
namespace {

constexpr uint8_t kAddToStackPointer[] = {0x48, 0x83, 0xc4};
constexpr uint8_t kPopRbx = 0x5b;
constexpr uint8_t kPopRbp = 0x5d;
constexpr uint8_t kHighRegister = 0x41;  // Before 0x5c to 0x5f, it pops r12 to r15.
constexpr uint8_t kReturn = 0xc3;
constexpr uint8_t kTrap = 0xcc;

// Of "add rsp, N; pop...; ret" at the start of `code`, or 0.
int32_t size_of_epilogue(std::span<const uint8_t> code) {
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

}  // namespace

int32_t frameless_size(std::span<const uint8_t> code) {
  for (size_t at = 0; at < code.size(); ++at) {
    // What follows either may be another function.
    if (code[at] == kTrap || (code[at] == kPopRbp && (at == 0 || code[at - 1] != kHighRegister)))
      break;
    if (const int32_t size = size_of_epilogue(code.subspan(at))) return size;
  }
  return 0;
}

}  // namespace memwhy::probe
