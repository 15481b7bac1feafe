#include "injected/heap/next.h"

namespace memwhy::heap {

using interpose::bind;

template <auto Entry>
constexpr auto kStub = interpose::Stub<g_next, resolve_next, Entry>::call;

constinit Next g_next = {
    kStub<&Next::malloc>,         kStub<&Next::free>,
    kStub<&Next::calloc>,         kStub<&Next::realloc>,
    kStub<&Next::posix_memalign>, kStub<&Next::aligned_alloc>,
    kStub<&Next::memalign>,       kStub<&Next::malloc_usable_size>,
    kStub<&Next::malloc_trim>,    kStub<&Next::unshare>,
    kStub<&Next::setns>,
};

void resolve_next() {
  bind(g_next.free, "free");
  bind(g_next.malloc, "malloc");
  bind(g_next.calloc, "calloc");
  bind(g_next.realloc, "realloc");
  bind(g_next.posix_memalign, "posix_memalign");
  bind(g_next.aligned_alloc, "aligned_alloc");
  bind(g_next.memalign, "memalign");
  bind(g_next.malloc_usable_size, "malloc_usable_size");
  bind(g_next.malloc_trim, "malloc_trim");
  bind(g_next.unshare, "unshare");
  bind(g_next.setns, "setns");
}

}  // namespace memwhy::heap
