// Walks a thread's Python frames by reading the interpreter's structs, with or without the GIL.
#pragma once

#include <cstdint>

#include "injected/cpython/interpreter.h"
#include "injected/probe/stacks/safe_memory.h"

namespace memwhy::probe {

struct PythonFrame {
  uintptr_t function;  // str
  uintptr_t file;      // str
  uintptr_t line_table;
  int32_t first_line;
  int32_t instruction;
};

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
