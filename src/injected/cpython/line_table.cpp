#include "injected/cpython/line_table.h"

#include <cstddef>

namespace memwhy::cpython {
namespace {

// 3.10: pairs of (bytes covered, change of line).
int line_from_pairs(std::span<const uint8_t> table, int line, int64_t instruction) {
  constexpr int8_t kNoLine = -128;
  int64_t end = 0;
  for (size_t at = 0; at + 1 < table.size() && end <= instruction * 2; at += 2) {
    end += table[at];
    if (const auto change = static_cast<int8_t>(table[at + 1]); change != kNoLine) line += change;
  }
  return line;
}

int signed_varint(std::span<const uint8_t> table, size_t at) {
  uint32_t value = 0;
  for (int shift = 0; at < table.size() && shift < 30; shift += 6, ++at) {
    value |= (table[at] & 63U) << shift;
    if ((table[at] & 64) == 0) break;
  }
  const auto magnitude = static_cast<int>(value >> 1);
  return (value & 1) != 0 ? -magnitude : magnitude;
}

// From 3.11: only an entry's first byte has its top bit set. It holds a form and a length.
int line_from_locations(std::span<const uint8_t> table, int line, int64_t instruction) {
  int64_t end = 0;
  for (size_t at = 0; at < table.size() && end <= instruction; ++at) {
    if ((table[at] & 128) == 0) continue;
    const int form = table[at] >> 3 & 15;
    end += (table[at] & 7) + 1;
    if (form == 11 || form == 12) line += form - 10;
    if (form == 13 || form == 14) line += signed_varint(table, at + 1);
  }
  return line;
}

}  // namespace

int line_of(int minor, std::span<const uint8_t> table, int first_line, int64_t instruction) {
  return minor == 10 ? line_from_pairs(table, first_line, instruction)
                     : line_from_locations(table, first_line, instruction);
}

}  // namespace memwhy::cpython
