#include "injected/agent/python.h"

#include <dlfcn.h>

#include <cstring>
#include <string_view>
#include <utility>

#include "injected/cpython/text.h"

namespace memwhy::agent {
namespace {

template <typename Symbol>
bool find(Symbol& symbol, const char* name) {
  void* address = dlsym(RTLD_DEFAULT, name);
  symbol = reinterpret_cast<Symbol>(address);
  return address != nullptr;
}

// Weak references are plain so that their words, which point at the referent, are never followed.
constexpr std::pair<std::string_view, Kind> kBuiltIns[] = {
    {"int", Kind::kInteger},
    {"float", Kind::kFloat},
    {"str", Kind::kString},
    {"bytes", Kind::kAtom},
    {"code", Kind::kAtom},
    {"NoneType", Kind::kAtom},
    {"method_descriptor", Kind::kAtom},
    {"wrapper_descriptor", Kind::kAtom},
    {"getset_descriptor", Kind::kAtom},
    {"member_descriptor", Kind::kAtom},
    {"list", Kind::kList},
    {"tuple", Kind::kTuple},
    {"dict", Kind::kDict},
    {"set", Kind::kSet},
    {"frozenset", Kind::kSet},
    {"collections.deque", Kind::kDeque},
    {"type", Kind::kType},
    {"module", Kind::kModule},
    {"function", Kind::kFunction},
    {"cell", Kind::kCell},
    {"frame", Kind::kFrame},
    {"generator", Kind::kGenerator},
    {"coroutine", Kind::kGenerator},
    {"async_generator", Kind::kGenerator},
    {"traceback", Kind::kTraceback},
    {"numpy.ndarray", Kind::kArray},
    {"memoryview", Kind::kMemoryView},
    {"method", Kind::kPlain},
    {"builtin_function_or_method", Kind::kBuiltInFunction},
    {"property", Kind::kPlain},
    {"instancemethod", Kind::kPlain},
    {"staticmethod", Kind::kPlain},
    {"classmethod", Kind::kPlain},
    {"mappingproxy", Kind::kPlain},
    {"functools._lru_list_elem", Kind::kAtom},
    {"weakref", Kind::kPlain},
    {"weakref.ReferenceType", Kind::kPlain},
    {"weakproxy", Kind::kPlain},
    {"weakref.ProxyType", Kind::kPlain},
    {"weakcallableproxy", Kind::kPlain},
    {"weakref.CallableProxyType", Kind::kPlain},
};

Kind classify(Object type) {
  for (; type != 0; type = load(type + type_field::kBase)) {
    // A class that the job defined may have any name. Built-in heap types have a dot in theirs.
    const std::string_view name = name_of(type);
    if ((flags_of(type) & type_flag::kHeapType) != 0 && name.find('.') == std::string_view::npos)
      continue;
    for (const auto& [built_in, kind] : kBuiltIns) {
      if (name == built_in) return kind;
    }
  }
  return Kind::kOther;
}

}  // namespace

bool Api::bind() {
  return find(take_gil, "PyGILState_Ensure") && find(release_gil, "PyGILState_Release") &&
         find(modules, "PyImport_GetModuleDict") && find(module_dict, "PyModule_GetDict") &&
         find(dict_next, "PyDict_Next") && find(main_interpreter, "PyInterpreterState_Main") &&
         find(first_thread, "PyInterpreterState_ThreadHead") &&
         find(next_thread, "PyThreadState_Next") && find(disable_collector, "PyGC_Disable") &&
         find(enable_collector, "PyGC_Enable") && find(new_list, "PyList_New") &&
         find(release, "Py_DecRef") && find(clear_error, "PyErr_Clear") &&
         find(to_integer, "PyLong_AsLongLongAndOverflow") && find(type_type, "PyType_Type");
}

Kind Python::kind_of(Object object) { return kinds_.get(type_of(object), classify); }

// A freed block's first word is a pointer or zero, which no live object has for a count.
bool Python::is_object(uintptr_t address) {
  if (!memory_.is_heap(address) || load(address) - 1 >= uintptr_t{1} << 31) return false;
  const Object type = type_of(address);
  if (!memory_.is_readable(type)) return false;
  const Object metatype = type_of(type);
  if (metatype == api.type_type) return true;
  if (!memory_.is_readable(metatype) || (flags_of(metatype) & type_flag::kIsType) == 0)
    return false;
  const Object third = type_of(metatype);
  return third == api.type_type || (memory_.is_readable(third) && type_of(third) == api.type_type);
}

int64_t Python::length_of(Object object) {
  switch (kind_of(object)) {
    case Kind::kList:
    case Kind::kTuple:
    case Kind::kDict:
    case Kind::kDeque: return static_cast<int64_t>(size_of(object));
    case Kind::kSet: return load<int64_t>(object + cpython::kObjectSize + 8);
    default: return -1;
  }
}

size_t Python::read_text(Object string, std::span<char> out) {
  out[0] = '\0';
  if (string == 0 || kind_of(string) != Kind::kString) return 0;
  return cpython::read_text(layout, string, out, [](uintptr_t from, void* to, size_t size) {
    std::memcpy(to, reinterpret_cast<const void*>(from), size);
    return true;
  });
}

// By walking: a real look-up could call a key's __eq__. The names that we want come early.
Object Python::look_up(Object dict, const char* key) {
  constexpr int kMostEntries = 24;
  ptrdiff_t position = 0;
  Object name = 0;
  Object value = 0;
  for (int seen = 0;
       dict != 0 && seen < kMostEntries && api.dict_next(dict, &position, &name, &value) != 0;
       ++seen) {
    char text[32];
    if (read_text(name, text) != 0 && std::strcmp(text, key) == 0) return value;
  }
  return 0;
}

// A static type says that it is collected, and aborts if it is traversed.
bool Python::is_collected(Object object) {
  const Object type = type_of(object);
  if ((flags_of(type) & type_flag::kCollected) == 0 || load(type + type_field::kTraverse) == 0)
    return false;
  const auto is_collected = load<int (*)(Object)>(type + type_field::kIsCollected);
  return is_collected == nullptr || is_collected(object) != 0;
}

}  // namespace memwhy::agent
