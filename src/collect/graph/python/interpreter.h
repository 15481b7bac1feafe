// Finds CPython in another process, by the symbols that it exports.
#pragma once

#include <optional>

#include "collect/graph/memory/process.h"
#include "common/cpython/layout.h"

namespace memwhy::graph {

struct Interpreter {
  uint32_t version = 0;  // As PY_VERSION_HEX. 0 if the process has no Python.
  bool is_free_threaded = false;
  std::optional<cpython::Layout> layout;  // Empty if we cannot read this version or build.
  Address runtime = 0;                    // _PyRuntime
  Address type_type = 0;                  // PyType_Type
};

Interpreter find_interpreter(Process& process, Memory& memory);

}  // namespace memwhy::graph
