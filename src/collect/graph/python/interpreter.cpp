#include "collect/graph/python/interpreter.h"

namespace memwhy::graph {
namespace {

// Py_Version came with 3.11, and each older version is known by a function that it added.
uint32_t version_of(const DataSymbols& symbols, Memory& memory) {
  if (const Address stated = symbols.address_of("Py_Version")) return memory.load<uint32_t>(stated);
  if (symbols.address_of("Py_NewRef") != 0) return 0x030a0000;
  if (symbols.address_of("PyCMethod_New") != 0) return 0x03090000;
  return symbols.address_of("PyConfig_Read") != 0 ? 0x03080000 : 0x03070000;
}

}  // namespace

Interpreter find_interpreter(Process& process, Memory& memory) {
  for (const Library& library : process.libraries()) {
    // Any executable may have it linked in.
    if (library.name.find(".so") != std::string::npos && !library.name.starts_with("libpython"))
      continue;
    const DataSymbols& symbols = process.symbols_of(library);
    Interpreter python{.runtime = symbols.address_of("_PyRuntime"),
                       .type_type = symbols.address_of("PyType_Type")};
    if (python.runtime == 0 || python.type_type == 0) continue;
    python.version = version_of(symbols, memory);
    const auto stated = memory.load<cpython::DebugOffsets>(python.runtime);
    python.is_free_threaded = cpython::is_free_threaded(stated);
    // A build with Py_TRACE_REFS, up to 3.12, has two more words in each object.
    const bool has_usual_objects =
        memory.load(python.type_type + cpython::kObjectType) == python.type_type;
    if (python.version >> 24 == 3 && has_usual_objects)
      python.layout = cpython::layout_for(static_cast<int>(python.version >> 16 & 0xff), stated);
    return python;
  }
  return {};
}

}  // namespace memwhy::graph
