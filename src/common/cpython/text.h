// Reads a str without calling the interpreter.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "common/cpython/layout.h"

namespace memwhy::cpython {

inline size_t encode_utf8(uint32_t point, char* out) {
  // Python spells a file name's undecodable bytes as these surrogates.
  const bool escaped_byte = point >= 0xdc80 && point <= 0xdcff;
  if (point < 0x80 || escaped_byte) {
    out[0] = static_cast<char>(point);
    return 1;
  }
  const size_t length = point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
  for (size_t at = length - 1; at > 0; --at, point >>= 6) {
    out[at] = static_cast<char>(0x80 | (point & 0x3f));
  }
  out[0] = static_cast<char>(0xff00 >> length | point);
  return length;
}

// Writes as much of the string as fits, as NUL-terminated UTF-8, and returns its length in bytes.
// `read(address, destination, size)` copies from the interpreter and says whether it could.
template <typename Read>
size_t read_text(const Layout& layout, uintptr_t string, std::span<char> out, Read&& read) {
  out[0] = '\0';
  uint64_t length = 0;
  uint8_t state = 0;
  if (!read(string + kObjectSize, &length, 8) || !read(string + kStringState, &state, 1)) return 0;
  const size_t width = state >> 2 & 7;
  const bool compact = (state & 32) != 0;
  const bool ascii = (state & 64) != 0;
  if (!compact || (width != 1 && width != 2 && width != 4)) return 0;

  size_t used = 0;
  if (ascii) {
    used = std::min<size_t>(length, out.size() - 1);
    if (!read(string + layout.ascii_text, out.data(), used)) used = 0;
  } else {
    for (uint64_t at = 0; at < length && used + 4 < out.size(); ++at) {
      uint32_t point = 0;
      if (!read(string + layout.compact_text + at * width, &point, width)) break;
      used += encode_utf8(point, &out[used]);
    }
  }
  out[used] = '\0';
  return used;
}

}  // namespace memwhy::cpython
