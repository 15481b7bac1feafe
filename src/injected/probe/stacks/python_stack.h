// Walks a thread's Python frames by reading the interpreter's structs, with or without the GIL.
#pragma once

#include <cstdint>
#include <span>

#include "common/cpython/text.h"
#include "injected/cpython/interpreter.h"
#include "injected/probe/stacks/safe_memory.h"

namespace memwhy::probe {

using cpython::kTagBits;

inline uint64_t mix(uint64_t hash, uint64_t value) {
  const auto product =
      static_cast<__uint128_t>(hash ^ value ^ 0x2d358dccaa6c78a5) * 0x9e3779b97f4a7c15;
  return static_cast<uint64_t>(product >> 64) ^ static_cast<uint64_t>(product);
}

inline size_t read_text(const cpython::Layout& layout, uintptr_t string, std::span<char> out,
                        SafeMemory& memory) {
  return cpython::read_text(layout, string, out, [&memory](uintptr_t from, void* to, size_t size) {
    return memory.read(from, to, size);
  });
}

struct PythonFrame {
  uintptr_t function;  // str
  uintptr_t file;      // str
  uintptr_t line_table;
  int32_t first_line;
  int32_t instruction;
  uintptr_t code;
  uintptr_t address;
};

struct StackGlance {
  uint64_t hash = 0;     // Of where each frame is in its code. 0 if there are none.
  uintptr_t module = 0;  // The first variable of the innermost frame that runs `module_code`.
};

// It checks no address, so `thread` must be the caller's, and in a call out of the interpreter.
StackGlance glance_at_own_stack(const cpython::Layout& layout, uintptr_t thread,
                                uintptr_t module_code);

// Frames come in runs, one for each time that C code called into the interpreter.
class PythonStack {
 public:
  PythonStack(const cpython::Interpreter& python, uintptr_t thread, SafeMemory& memory);

  [[nodiscard]] bool done() const { return frame_ == 0; }

  // An address in the native frame of the interpreter loop that runs the next frame. It places
  // the run among the native frames, with no need for symbols.
  uintptr_t anchor();

  bool next(PythonFrame& out);

 private:
  [[nodiscard]] bool is_shim(uintptr_t frame) const;
  void skip_shims();
  bool describe(uintptr_t code, uintptr_t instruction, PythonFrame& out);

  const cpython::Interpreter& python_;
  const cpython::Layout& layout_;
  SafeMemory& memory_;
  uintptr_t frame_ = 0;
  uintptr_t anchor_ = 0;
};

}  // namespace memwhy::probe
