#include "injected/probe/next.h"

namespace memwhy::probe {

using interpose::bind;

template <auto Entry>
constexpr auto kStub = interpose::Stub<g_next, resolve_next, Entry>::call;

[[gnu::used]] constinit Next g_next = {
    kStub<&Next::syscall>,       kStub<&Next::malloc>,
    kStub<&Next::free>,          kStub<&Next::calloc>,
    kStub<&Next::realloc>,       kStub<&Next::posix_memalign>,
    kStub<&Next::aligned_alloc>, kStub<&Next::memalign>,
    kStub<&Next::valloc>,        kStub<&Next::malloc_usable_size>,
    kStub<&Next::mmap>,          kStub<&Next::munmap>,
    kStub<&Next::mremap>,        kStub<&Next::dlclose>,
    kStub<&Next::execve>,        kStub<&Next::execvpe>,
    kStub<&Next::posix_spawn>,   kStub<&Next::posix_spawnp>,
    kStub<&Next::exit_now>,
};

void resolve_next() {
  bind(g_next.syscall, "syscall");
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
  bind(g_next.exit_now, "_exit");
}

}  // namespace memwhy::probe
