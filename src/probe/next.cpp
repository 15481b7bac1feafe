#include "probe/next.h"

#include <dlfcn.h>

namespace memwhy::probe {
namespace {

thread_local bool t_resolving;

template <auto Entry>
struct Stub;

template <typename Result, typename... Arguments, Result (*Next::*Entry)(Arguments...)>
struct Stub<Entry> {
  static Result call(Arguments... arguments) {
    // dlsym allocates only to describe a failure, and copes without.
    if (t_resolving) return Result();
    resolve_next();
    return (g_next.*Entry)(arguments...);
  }
};

template <typename Function>
void bind(Function& function, const char* name) {
  function = reinterpret_cast<Function>(dlsym(RTLD_NEXT, name));
}

}  // namespace

constinit Next g_next = {
    Stub<&Next::malloc>::call,
    Stub<&Next::free>::call,
    Stub<&Next::calloc>::call,
    Stub<&Next::realloc>::call,
    Stub<&Next::posix_memalign>::call,
    Stub<&Next::aligned_alloc>::call,
    Stub<&Next::memalign>::call,
    Stub<&Next::valloc>::call,
    Stub<&Next::malloc_usable_size>::call,
    Stub<&Next::mmap>::call,
    Stub<&Next::munmap>::call,
    Stub<&Next::mremap>::call,
    Stub<&Next::dlclose>::call,
    Stub<&Next::execve>::call,
    Stub<&Next::execvpe>::call,
    Stub<&Next::posix_spawn>::call,
    Stub<&Next::posix_spawnp>::call,
};

void resolve_next() {
  t_resolving = true;
  bind(g_next.free, "free");
  bind(g_next.malloc, "malloc");
  bind(g_next.calloc, "calloc");
  bind(g_next.realloc, "realloc");
  bind(g_next.posix_memalign, "posix_memalign");
  bind(g_next.aligned_alloc, "aligned_alloc");
  bind(g_next.memalign, "memalign");
  bind(g_next.valloc, "valloc");
  bind(g_next.malloc_usable_size, "malloc_usable_size");
  bind(g_next.mmap, "mmap");
  bind(g_next.munmap, "munmap");
  bind(g_next.mremap, "mremap");
  bind(g_next.dlclose, "dlclose");
  bind(g_next.execve, "execve");
  bind(g_next.execvpe, "execvpe");
  bind(g_next.posix_spawn, "posix_spawn");
  bind(g_next.posix_spawnp, "posix_spawnp");
  t_resolving = false;
}

}  // namespace memwhy::probe
