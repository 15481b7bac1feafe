#include <atomic>

#include "injected/dotnet/native_calls.h"
#include "injected/dotnet/profilers.h"

namespace memwhy::dotnet {
namespace {

constexpr uint32_t kMonitorCodeTransitions = 0x800;
constexpr size_t kUnmanagedToManagedTransition = 40;
constexpr size_t kManagedToUnmanagedTransition = 41;
constexpr int kCall = 0;
constexpr int kReturn = 1;

Runtime g_runtime;

// A function's id, plus 1 if its calls are tracked.
std::array<std::atomic<Id>, 4093> g_known_functions;

// The framework's own calls keep their objects alive, and some of them never return.
bool is_of_framework(Id function) {
  Id module = 0;
  uint32_t token = 0;
  return g_runtime.find_method(function, module, token) && g_runtime.is_of_framework(module);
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

Result initialize(Object* /*self*/, Object* runtime) {
  if (!g_runtime.connect(runtime, kMonitorCodeTransitions | kMonitorCompilation)) return kCancelled;
  begin_tracking();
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

}  // namespace

// The runtime does not report a native call from a method that it has inlined.
bool may_inline(Id callee) { return !g_runtime.is_connected() || is_of_framework(callee); }

void add_callbacks_for_calls(Callbacks& callbacks) {
  callbacks[kInitialize] = method(initialize);
  callbacks[kUnmanagedToManagedTransition] = method(to_managed);
  callbacks[kManagedToUnmanagedTransition] = method(to_native);
}

}  // namespace memwhy::dotnet
