// A .NET profiler that asks for one thing: to be told when a thread enters or leaves native code.
// It is a notification profiler, so the job may have a main one of its own.
//
// The runtime speaks COM. An object is a pointer to a table of functions, and the numbers here are
// places in the tables of the runtime's corprof.idl.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

#include "injected/dotnet/native_calls.h"
#include "injected/interpose/next_function.h"

namespace memwhy::dotnet {
namespace {

using Result = int32_t;
using Id = uintptr_t;  // Of a function, a class or a module.
using Method = void (*)();

struct Object {
  const Method* methods;
};

struct Guid {
  uint32_t first;
  uint16_t second;
  uint16_t third;
  uint8_t rest[8];
};

constexpr Result kOk = 0;
constexpr Result kFailed = static_cast<Result>(0x80004005);
constexpr Guid kProfilerInfo = {
    0x28b5557d, 0x3f3f, 0x48b4, {0x90, 0xb2, 0x5f, 0x9e, 0xea, 0x2f, 0x6c, 0x48}};
constexpr uint32_t kMonitorCodeTransitions = 0x800;
constexpr int kCall = 0;
constexpr int kReturn = 1;

// Of IUnknown, IClassFactory, ICorProfilerCallback11 and ICorProfilerInfo, in that order.
constexpr size_t kQueryInterface = 0;
constexpr size_t kCreateInstance = 3;
constexpr size_t kInitialize = 3;
constexpr size_t kUnmanagedToManagedTransition = 40;
constexpr size_t kManagedToUnmanagedTransition = 41;
constexpr size_t kLoadAsNotificationOnly = 97;
constexpr size_t kGetFunctionInfo = 15;
constexpr size_t kSetEventMask = 16;
constexpr size_t kGetModuleInfo = 20;

// Later runtimes add methods at the end.
std::array<Method, 160> g_profiler_methods;
std::array<Method, 5> g_factory_methods;
Object g_profiler{g_profiler_methods.data()};
Object g_factory{g_factory_methods.data()};
Object* g_runtime;

// A function's id, plus 1 if its calls are tracked.
std::array<std::atomic<Id>, 4093> g_known_functions;

template <typename... Arguments>
Result call(Object* object, size_t method, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Object*, Arguments...)>(object->methods[method])(object,
                                                                                      arguments...);
}

// The framework's own calls keep their objects alive, and some of them never return.
bool is_of_framework(Id function) {
  Id type = 0;
  Id module = 0;
  Id assembly = 0;
  uint32_t token = 0;
  const void* address = nullptr;
  std::array<char16_t, 1024> path{};
  uint32_t length = 0;
  if (function == 0 || call(g_runtime, kGetFunctionInfo, function, &type, &module, &token) < 0 ||
      call(g_runtime, kGetModuleInfo, module, &address, uint32_t{path.size()}, &length, path.data(),
           &assembly) < 0) {
    return false;
  }
  std::u16string_view name = path.data();
  name.remove_prefix(name.rfind(u'/') + 1);
  return name.starts_with(u"System.");
}

bool is_tracked(Id function) {
  std::atomic<Id>& slot = g_known_functions[function % g_known_functions.size()];
  Id known = slot.load(std::memory_order_relaxed);
  if (known == 0 || (known & ~Id{1}) != function) {
    known = function | (is_of_framework(function) ? 0 : 1);
    slot.store(known, std::memory_order_relaxed);
  }
  return (known & 1) != 0;
}

Result ignore() { return kOk; }

// The runtime asks only for interfaces that extend one another.
Result query_interface(Object* self, const Guid* /*interface*/, Object** found) {
  *found = self;
  return kOk;
}

Result create_instance(Object* /*self*/, Object* /*outer*/, const Guid* /*interface*/,
                       Object** made) {
  *made = &g_profiler;
  return kOk;
}

Result initialize(Object* /*self*/, Object* runtime) {
  if (call(runtime, kQueryInterface, &kProfilerInfo, &g_runtime) < 0 ||
      call(g_runtime, kSetEventMask, kMonitorCodeTransitions) < 0) {
    return kFailed;
  }
  begin_tracking();
  return kOk;
}

Result load_as_notification_only(Object* /*self*/, int* answer) {
  *answer = 1;
  return kOk;
}

// With the other reason, each of these two belongs to a call from native code into .NET.
Result to_native(Object* /*self*/, Id function, int reason) {
  if (reason == kCall && is_tracked(function)) enter_call();
  return kOk;
}

Result to_managed(Object* /*self*/, Id function, int reason) {
  if (reason == kReturn && is_tracked(function)) leave_call();
  return kOk;
}

template <typename Function>
Method method(Function* function) {
  return reinterpret_cast<Method>(function);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): COM chose the name.
MEMWHY_HOOK Result DllGetClassObject(const Guid* /*type*/, const Guid* /*interface*/,
                                     Object** factory) {
  g_factory_methods.fill(method(ignore));
  g_factory_methods[kQueryInterface] = method(query_interface);
  g_factory_methods[kCreateInstance] = method(create_instance);
  g_profiler_methods.fill(method(ignore));
  g_profiler_methods[kQueryInterface] = method(query_interface);
  g_profiler_methods[kInitialize] = method(initialize);
  g_profiler_methods[kUnmanagedToManagedTransition] = method(to_managed);
  g_profiler_methods[kManagedToUnmanagedTransition] = method(to_native);
  g_profiler_methods[kLoadAsNotificationOnly] = method(load_as_notification_only);
  *factory = &g_factory;
  return kOk;
}

}  // namespace memwhy::dotnet
