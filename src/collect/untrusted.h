// The job can write anything into the shared tables, so each value read from them passes through
// one of these.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>

#include "model/units.h"

namespace memwhy {

// The text need not end in a NUL.
template <size_t Size>
std::string text_of(const char (&text)[Size]) {
  return {text, strnlen(text, Size)};
}

// At most 64 TiB, so that sums of these do not overflow.
inline Bytes bounded(uint64_t bytes) {
  return static_cast<Bytes>(std::min(bytes, uint64_t{1} << 46));
}

}  // namespace memwhy
