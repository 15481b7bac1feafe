#include "injected/cpython/interpreter.h"

#include <dlfcn.h>

#include <cstdlib>

#include "injected/interpose/modules.h"

namespace memwhy::cpython {
namespace {

template <typename Function>
bool bind(Function& function, const char* name) {
  function = reinterpret_cast<Function>(dlsym(RTLD_DEFAULT, name));
  return function != nullptr;
}

// "3.11.7 (main, ...". Py_Version would be simpler, but 3.10 lacks it.
uint32_t parse_version(const char* text) {
  char* rest = nullptr;
  const auto major = static_cast<uint32_t>(std::strtoul(text, &rest, 10));
  const auto minor = static_cast<uint32_t>(std::strtoul(rest + 1, &rest, 10));
  const auto micro = static_cast<uint32_t>(std::strtoul(rest + 1, &rest, 10));
  return major << 24 | minor << 16 | micro << 8;
}

Interpreter look_up() {
  Interpreter python;
  const char* (*get_version)() = nullptr;
  if (!bind(get_version, "Py_GetVersion")) return python;
  python.version = parse_version(get_version());

  const interpose::Module module = interpose::module_at(reinterpret_cast<void*>(get_version));
  if (module.begin == 0) return python;
  python.begin = module.begin;
  python.end = module.end;
  python.code_type = reinterpret_cast<uintptr_t>(dlsym(RTLD_DEFAULT, "PyCode_Type"));

  const bool bound = bind(python.this_thread, "PyGILState_GetThisThreadState") &&
                     bind(python.main_interpreter, "PyInterpreterState_Main") &&
                     bind(python.add_pending_call, "_PyEval_AddPendingCall") &&
                     bind(python.is_initialized, "Py_IsInitialized") &&
                     bind(python.get_allocator, "PyMem_GetAllocator") &&
                     bind(python.set_allocator, "PyMem_SetAllocator") &&
                     (bind(python.is_finalizing, "Py_IsFinalizing") ||
                      bind(python.is_finalizing, "_Py_IsFinalizing"));
  // Py_TRACE_REFS builds, up to 3.12.
  const bool objects_have_extra_fields =
      python.version < 0x030d0000 && dlsym(RTLD_DEFAULT, "_Py_ForgetReference") != nullptr;
  const auto* runtime = static_cast<const DebugOffsets*>(dlsym(RTLD_DEFAULT, "_PyRuntime"));
  if (runtime == nullptr) return python;
  python.is_free_threaded = is_free_threaded(*runtime);
  if (bound && python.version >> 24 == 3 && !objects_have_extra_fields)
    python.layout = layout_for(static_cast<int>(python.version >> 16 & 0xff), *runtime);
  if (python.layout)
    python.finalizing =
        reinterpret_cast<uintptr_t>(runtime) + finalizing_offset(*python.layout, *runtime);
  return python;
}

}  // namespace

Interpreter find_interpreter() {
  const Interpreter python = look_up();
  dlerror();  // Or the job's first call would report our failed look-ups.
  return python;
}

}  // namespace memwhy::cpython
