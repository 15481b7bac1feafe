#include "injected/probe/integrations/import_hook.h"

#include <dlfcn.h>

#include <cstring>

#include "injected/probe/state.h"

namespace memwhy::probe {
namespace {

using Object = void*;

struct Api {
  int (*set_open_code_hook)(Object (*)(Object path, void*), void*);
  Object (*import)(const char*);
  Object (*call_method)(Object, const char*, const char*, ...);
  const char* (*text_of)(Object);
  void* (*this_interpreter)();
  Object (*dict_of)(void* interpreter);
  Object (*build)(const char*, ...);
  Object (*run)(const char*, int, Object, Object, void*);
  void (*release)(Object);
  int (*error_is)(Object);
  void (*clear_error)();
  Object* exception;
} g_api;

template <typename Symbol>
bool find(Symbol& symbol, const char* name) {
  symbol = reinterpret_cast<Symbol>(dlsym(RTLD_DEFAULT, name));
  return symbol != nullptr;
}

// The adapters' state lies in the interpreter's dict for extensions, where the job does not look.
// False for a KeyboardInterrupt or the like, which belongs to the job.
bool run_adapters() {
  constexpr int kFileInput = 257;
  constexpr char kCode[] = R"(
if "memwhy" not in state:
    state["memwhy"] = adapters = {"__name__": "memwhy.adapters"}
    with open(path, "rb") as file:
        exec(compile(file.read(), path, "exec"), adapters)
state["memwhy"]["adapt"]()
)";
  Object globals = g_api.build("{s:O,s:s}", "state", g_api.dict_of(g_api.this_interpreter()),
                               "path", InstalledPath(protocol::kAdaptersFile).text);
  Object result =
      globals != nullptr ? g_api.run(kCode, kFileInput, globals, globals, nullptr) : nullptr;
  g_api.release(globals);
  g_api.release(result);
  if (result == nullptr && g_api.error_is(*g_api.exception) == 0) return false;
  g_api.clear_error();
  return true;
}

// Apart from the adapters, it does what the interpreter does without a hook.
Object open_code(Object path, void* /*unused*/) {
  const char* text = g_api.text_of(path);
  if (text == nullptr) {
    g_api.clear_error();
  } else if (std::strstr(text, "/torch/optim/") != nullptr ||
             std::strstr(text, "keras/") != nullptr ||
             std::strstr(text, "/IPython/core/") != nullptr) {
    if (!run_adapters()) return nullptr;
  }
  Object io = g_api.import("_io");
  Object file = io != nullptr ? g_api.call_method(io, "open", "Os", path, "rb") : nullptr;
  g_api.release(io);
  return file;
}

void install_import_hook() {
  if (!g_program.wants_import_hook.exchange(false)) return;
  const bool is_bound =
      find(g_api.set_open_code_hook, "PyFile_SetOpenCodeHook") &&
      find(g_api.import, "PyImport_ImportModule") &&
      find(g_api.call_method, "PyObject_CallMethod") && find(g_api.text_of, "PyUnicode_AsUTF8") &&
      find(g_api.this_interpreter, "PyInterpreterState_Get") &&
      find(g_api.dict_of, "PyInterpreterState_GetDict") && find(g_api.build, "Py_BuildValue") &&
      find(g_api.run, "PyRun_StringFlags") && find(g_api.release, "Py_DecRef") &&
      find(g_api.error_is, "PyErr_ExceptionMatches") && find(g_api.clear_error, "PyErr_Clear") &&
      find(g_api.exception, "PyExc_Exception");
  // A program that embeds Python may have set the one hook that there is.
  if (is_bound && g_api.set_open_code_hook(open_code, nullptr) != 0) g_api.clear_error();
}

int at_pending_call(void* /*unused*/) {
  const InProbe in_probe;
  g_image.is_call_pending = false;
  install_import_hook();
  return 0;
}

}  // namespace

void request_import_hook() {
  const cpython::Interpreter& python = g_program.python;
  if (!g_program.wants_import_hook || !python.is_running()) return;
  // The queue is short, and the job may need it too.
  if (!g_image.is_call_pending.exchange(true) &&
      python.add_pending_call(python.main_interpreter(), at_pending_call, nullptr, 0) != 0) {
    g_image.is_call_pending = false;
  }
}

}  // namespace memwhy::probe
