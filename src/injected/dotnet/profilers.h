// Two .NET profilers. Both only take notifications, so the job may have a main one of its own.
//
// The runtime speaks COM. An object is a pointer to a table of functions, and the numbers here and
// in the profilers are places in the tables of the runtime's corprof.idl.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace memwhy::dotnet {

using Result = int32_t;
using Id = uintptr_t;  // Of a function, a class or a module.
using Method = void (*)();

inline constexpr Result kOk = 0;
// The runtime then unloads the profiler, and says nothing.
inline constexpr Result kCancelled = static_cast<Result>(0x80131375);

struct Object {
  const Method* methods;
};

template <typename Function>
Method method(Function* function) {
  return reinterpret_cast<Method>(function);
}

// The runtime's ICorProfilerInfo9.
class Runtime {
 public:
  // For a profiler's Initialize. `events` are those that it wants to be told of.
  bool connect(Object* unknown, uint32_t events);
  [[nodiscard]] bool is_connected() const { return info_ != nullptr; }

  template <typename... Arguments>
  bool call(size_t place, Arguments... arguments) const {
    using Function = Result (*)(Object*, Arguments...);
    return reinterpret_cast<Function>(info_->methods[place])(info_, arguments...) >= 0;
  }

  bool find_method(Id function, Id& module, uint32_t& token) const;

  using Path = std::array<char16_t, 1024>;
  // Empty if it has none. It lies in `buffer`.
  std::u16string_view path_of(Id module, Path& buffer) const;
  [[nodiscard]] bool is_of_framework(Id module) const;

 private:
  Object* info_ = nullptr;
};

// ICorProfilerCallback11, with room for the methods that later runtimes add.
using Callbacks = std::array<Method, 160>;
inline constexpr size_t kInitialize = 3;
inline constexpr uint32_t kMonitorCompilation = 0x20;

// For --force-gc: it is told when a thread enters or leaves native code.
void add_callbacks_for_calls(Callbacks& callbacks);
// Always true without --force-gc.
bool may_inline(Id callee);

// For `run`: it lists modules, classes and compiled code, from which the recorder gets names and
// lines.
void add_callbacks_for_loads(Callbacks& callbacks);

}  // namespace memwhy::dotnet
