#include "injected/dotnet/profilers.h"

#include "injected/interpose/next_function.h"

namespace memwhy::dotnet {
namespace {

struct Guid {
  uint32_t first;
  uint16_t second;
  uint16_t third;
  uint8_t rest[8];
};

constexpr Guid kProfilerInfo9 = {
    0x008170db, 0xf8cc, 0x4796, {0x9a, 0x51, 0xdc, 0x8a, 0xa0, 0xb4, 0x70, 0x12}};

// Of IUnknown, IClassFactory, ICorProfilerCallback11 and ICorProfilerInfo, in that order.
constexpr size_t kQueryInterface = 0;
constexpr size_t kCreateInstance = 3;
constexpr size_t kInlining = 28;
constexpr size_t kLoadAsNotificationOnly = 97;
constexpr size_t kGetFunctionInfo = 15;
constexpr size_t kSetEventMask = 16;
constexpr size_t kGetModuleInfo = 20;

struct Factory : Object {
  Object profiler;
  Callbacks callbacks;
};
std::array<Method, 5> g_factory_methods;
Factory g_for_calls;
Factory g_for_loads;

Result ignore() { return kOk; }

// The runtime asks only for interfaces that extend one another.
Result query_interface(Object* self, const Guid* /*interface*/, Object** found) {
  *found = self;
  return kOk;
}

Result create_instance(Factory* self, Object* /*outer*/, const Guid* /*interface*/, Object** made) {
  *made = &self->profiler;
  return kOk;
}

Result load_as_notification_only(Object* /*self*/, int* answer) {
  *answer = 1;
  return kOk;
}

// Both profilers are asked, and either's answer could replace the other's.
Result decide_on_inlining(Object* /*self*/, Id /*caller*/, Id callee, int* answer) {
  *answer = may_inline(callee) ? 1 : 0;
  return kOk;
}

}  // namespace

bool Runtime::connect(Object* unknown, uint32_t events) {
  info_ = unknown;
  return call(kQueryInterface, &kProfilerInfo9, &info_) && call(kSetEventMask, events);
}

bool Runtime::find_method(Id function, Id& module, uint32_t& token) const {
  Id type = 0;
  return function != 0 && call(kGetFunctionInfo, function, &type, &module, &token);
}

std::u16string_view Runtime::path_of(Id module, Path& buffer) const {
  const void* address = nullptr;
  uint32_t length = 0;
  Id assembly = 0;
  buffer.back() = 0;
  if (!call(kGetModuleInfo, module, &address, static_cast<uint32_t>(buffer.size() - 1), &length,
            buffer.data(), &assembly))
    return {};
  return buffer.data();
}

bool Runtime::is_of_framework(Id module) const {
  Path buffer{};
  std::u16string_view name = path_of(module, buffer);
  name.remove_prefix(name.rfind(u'/') + 1);
  return name.starts_with(u"System.");
}

// The ids of the two classes spell "memwhyNativeCall" and "memwhyLoadedCode".
// NOLINTNEXTLINE(readability-identifier-naming): COM chose the name.
MEMWHY_HOOK Result DllGetClassObject(const Guid* type, const Guid* /*interface*/, Object** found) {
  g_factory_methods.fill(method(ignore));
  g_factory_methods[kQueryInterface] = method(query_interface);
  g_factory_methods[kCreateInstance] = method(create_instance);
  const bool is_for_calls = type->rest[7] == 'l';
  Factory& factory = is_for_calls ? g_for_calls : g_for_loads;
  factory.methods = g_factory_methods.data();
  factory.profiler.methods = factory.callbacks.data();
  factory.callbacks.fill(method(ignore));
  factory.callbacks[kQueryInterface] = method(query_interface);
  factory.callbacks[kInlining] = method(decide_on_inlining);
  factory.callbacks[kLoadAsNotificationOnly] = method(load_as_notification_only);
  (is_for_calls ? add_callbacks_for_calls : add_callbacks_for_loads)(factory.callbacks);
  *found = &factory;
  return kOk;
}

}  // namespace memwhy::dotnet
