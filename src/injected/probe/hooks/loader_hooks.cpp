// Keeps the probe first in LD_PRELOAD across exec, since a script that preloads jemalloc would
// otherwise displace it. Nothing here may allocate: it runs between vfork and exec.

#include <alloca.h>
#include <spawn.h>
#include <unistd.h>

#include <cstring>
#include <span>
#include <string_view>

#include "common/protocol/preload.h"
#include "injected/probe/next.h"
#include "injected/probe/stacks/native_stack.h"
#include "injected/probe/state.h"

namespace memwhy::probe {
namespace {

constexpr std::string_view kPreload = "LD_PRELOAD=";
constexpr size_t kMostStackBytes = 16 << 10;

// .NET refuses to start if it cannot read a hook.
void drop_dotnet_hook(std::span<char*> environment) {
  for (char*& entry : environment) {
    const std::string_view text = entry;
    if (text.starts_with(protocol::kDotnetHooksVariable) && text.ends_with(protocol::kDotnetHook))
      entry = const_cast<char*>("DOTNET_STARTUP_HOOKS=");
  }
}

// Calls `start` with the environment that the new program should have. A job that cleared the
// environment, or only LD_PRELOAD, meant it, and is left alone.
template <typename Start>
int with_probe_first(char* const* environment, Start start) {
  size_t count = 0;
  size_t preload_at = SIZE_MAX;
  bool same_recorder = false;
  for (; environment != nullptr && environment[count] != nullptr; ++count) {
    const std::string_view entry = environment[count];
    if (entry.starts_with(kPreload)) preload_at = count;
    same_recorder |=
        entry.starts_with(protocol::kSocketVariable) && entry.ends_with(g_program.socket_name);
  }
  if (g_program.path == nullptr || !same_recorder || preload_at == SIZE_MAX)
    return start(environment);

  const std::string_view wanted = environment[preload_at] + kPreload.size();
  const size_t entry_bytes = kPreload.size() + protocol::preload_capacity(g_program.folder, wanted);
  const size_t list_bytes = (count + 1) * sizeof(char*);
  if (wanted.empty() || entry_bytes + list_bytes > kMostStackBytes) return start(environment);

  auto* entry = static_cast<char*>(alloca(entry_bytes));
  std::memcpy(entry, kPreload.data(), kPreload.size());
  // The job may have changed its user or its root.
  const bool is_readable = access(g_program.path, R_OK) == 0;
  protocol::compose_preload(g_program.folder, wanted, entry + kPreload.size(), is_readable);
  auto** changed = static_cast<char**>(alloca(list_bytes));
  std::memcpy(static_cast<void*>(changed), environment, list_bytes);
  changed[preload_at] = entry;
  if (!is_readable) drop_dotnet_hook({changed, count});
  return start(changed);
}

}  // namespace

MEMWHY_HOOK int execve(const char* path, char* const* arguments,
                       char* const* environment) noexcept {
  return with_probe_first(
      environment, [&](char* const* changed) { return g_next.execve(path, arguments, changed); });
}

MEMWHY_HOOK int execvpe(const char* file, char* const* arguments,
                        char* const* environment) noexcept {
  return with_probe_first(
      environment, [&](char* const* changed) { return g_next.execvpe(file, arguments, changed); });
}

MEMWHY_HOOK int execv(const char* path, char* const* arguments) noexcept {
  return execve(path, arguments, environ);
}

MEMWHY_HOOK int execvp(const char* file, char* const* arguments) noexcept {
  return execvpe(file, arguments, environ);
}

MEMWHY_HOOK int posix_spawn(pid_t* pid, const char* path, const posix_spawn_file_actions_t* actions,
                            const posix_spawnattr_t* attributes, char* const* arguments,
                            char* const* environment) {
  return with_probe_first(environment, [&](char* const* changed) {
    return g_next.posix_spawn(pid, path, actions, attributes, arguments, changed);
  });
}

MEMWHY_HOOK int posix_spawnp(pid_t* pid, const char* file,
                             const posix_spawn_file_actions_t* actions,
                             const posix_spawnattr_t* attributes, char* const* arguments,
                             char* const* environment) {
  return with_probe_first(environment, [&](char* const* changed) {
    return g_next.posix_spawnp(pid, file, actions, attributes, arguments, changed);
  });
}

// dlopen is not hooked: it finds libraries by its caller's search path.
MEMWHY_HOOK int dlclose(void* library) noexcept {
  const int result = g_next.dlclose(library);
  forget_unwind_rules();
  return result;
}

}  // namespace memwhy::probe
