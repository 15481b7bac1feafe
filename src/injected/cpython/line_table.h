// From an instruction to its source line.
#pragma once

#include <cstdint>
#include <span>

namespace memwhy::cpython {

// `instruction` counts two-byte code units. The table may be cut short or be garbage.
int line_of(int minor, std::span<const uint8_t> table, int first_line, int64_t instruction);

}  // namespace memwhy::cpython
