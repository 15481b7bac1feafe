// Each callback comes before the job can use what it tells of, so a stack or an object never names
// something that is not listed yet. None of them makes a managed object, which could bring on a
// collection.
#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>

#include "common/protocol/dotnet.h"
#include "injected/dotnet/profilers.h"

namespace memwhy::dotnet {
namespace {

using protocol::CodeRange;
using protocol::Loaded;

constexpr uint32_t kMonitorClassLoads = 0x2;
constexpr uint32_t kMonitorModuleLoads = 0x4;
constexpr size_t kModuleLoadFinished = 14;
constexpr size_t kClassLoadFinished = 19;
constexpr size_t kCompilationFinished = 24;
constexpr size_t kGetClassInfo = 41;
constexpr size_t kGetCodeAddresses = 90;
constexpr size_t kGetCodeRanges = 91;

Runtime g_runtime;
void (*g_list)(const Loaded* entry, const void* details, size_t size);  // The probe's.

void list(const Loaded& entry, const void* details, size_t size) { g_list(&entry, details, size); }

Result initialize(Object* /*self*/, Object* runtime) {
  g_list = reinterpret_cast<decltype(g_list)>(dlsym(RTLD_DEFAULT, "memwhy_dotnet_list"));
  constexpr uint32_t kEvents = kMonitorClassLoads | kMonitorModuleLoads | kMonitorCompilation;
  return g_list != nullptr && g_runtime.connect(runtime, kEvents) ? kOk : kCancelled;
}

Result module_loaded(Object* /*self*/, Id module, Result status) {
  if (status < 0) return kOk;
  Runtime::Path buffer{};
  const size_t length = g_runtime.path_of(module, buffer).size();
  list({Loaded::Kind::kModule, 0, module, module}, buffer.data(), length * sizeof(char16_t));
  return kOk;
}

Result class_loaded(Object* /*self*/, Id type, Result status) {
  Loaded entry{Loaded::Kind::kClass, 0, type, 0};
  Id parent = 0;
  std::array<Id, 8> arguments{};
  uint32_t count = 0;
  if (status >= 0 && g_runtime.call(kGetClassInfo, type, &entry.module, &entry.token, &parent,
                                    uint32_t{arguments.size()}, &count, arguments.data()))
    list(entry, arguments.data(), std::min<size_t>(count, arguments.size()) * sizeof(Id));
  return kOk;
}

void list_code(const Loaded& entry) {
  uint32_t count = 0;
  if (!g_runtime.call(kGetCodeRanges, entry.id, uint32_t{0}, &count, nullptr)) return;
  auto* ranges = static_cast<CodeRange*>(std::calloc(count, sizeof(CodeRange)));
  uint32_t filled = 0;
  if (ranges != nullptr && g_runtime.call(kGetCodeRanges, entry.id, count, &filled, ranges))
    list(entry, ranges, std::min(count, filled) * sizeof(CodeRange));
  std::free(ranges);
}

// A method is compiled again as it gets hot. The runtime does not say which version is the new one.
Result compiled(Object* /*self*/, Id function, Result status, int /*may_block*/) {
  Loaded entry{Loaded::Kind::kCode, 0, 0, 0};
  std::array<uintptr_t, 16> versions{};
  uint32_t count = 0;
  if (status < 0 || !g_runtime.find_method(function, entry.module, entry.token) ||
      g_runtime.is_of_framework(entry.module) ||
      !g_runtime.call(kGetCodeAddresses, function, Id{0}, uint32_t{versions.size()}, &count,
                      versions.data()))
    return kOk;
  for (size_t at = 0; at < std::min<size_t>(count, versions.size()); ++at) {
    entry.id = versions[at];
    list_code(entry);
  }
  return kOk;
}

}  // namespace

void add_callbacks_for_loads(Callbacks& callbacks) {
  callbacks[kInitialize] = method(initialize);
  callbacks[kModuleLoadFinished] = method(module_loaded);
  callbacks[kClassLoadFinished] = method(class_loaded);
  callbacks[kCompilationFinished] = method(compiled);
}

}  // namespace memwhy::dotnet
