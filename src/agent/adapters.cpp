// The agent's second entry point: runs the file that hooks the frameworks' steps. Unlike a search,
// it runs Python code, and only ours.

#include <dlfcn.h>

#include "agent/python.h"

namespace memwhy::agent {

extern "C" __attribute__((visibility("default"))) void memwhy_adapt(
    const char* path, const cpython::Interpreter& interpreter) {
  constexpr int kFileInput = 257;
  constexpr char kLoader[] =
      "with open(path, 'rb') as file: source = file.read()\n"
      "exec(compile(source, path, 'exec'), {'__name__': 'memwhy.adapters'})";
  const auto build =
      reinterpret_cast<Object (*)(const char*, ...)>(dlsym(RTLD_DEFAULT, "Py_BuildValue"));
  const auto run = reinterpret_cast<Object (*)(const char*, int, Object, Object, void*)>(
      dlsym(RTLD_DEFAULT, "PyRun_StringFlags"));
  Api api{};
  if (build == nullptr || run == nullptr || !api.bind() || !interpreter.is_running()) return;
  const int gil = api.take_gil();
  if (const Object globals = build("{s:s}", "path", path)) {
    if (const Object result = run(kLoader, kFileInput, globals, globals, nullptr))
      api.release(result);
    api.release(globals);
  }
  api.clear_error();
  api.release_gil(gil);
}

}  // namespace memwhy::agent
