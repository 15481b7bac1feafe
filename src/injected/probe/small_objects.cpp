#include "injected/probe/small_objects.h"

#include <cstddef>
#include <cstdint>

#include "injected/probe/record.h"
#include "injected/probe/state.h"

namespace memwhy::probe {
namespace {

using cpython::Allocator;
using cpython::kMemoryDomain;
using cpython::kObjectDomain;

constexpr size_t kLargestSmallObject = 512;  // Larger ones go to malloc, and are seen there.

Allocator g_original[kObjectDomain + 1];
// Not the thread's sampler: a large object would be charged to that one twice.
thread_local Sampler t_sampler;

void* consider(void* object, size_t size) {
  const double probability = choose(t_sampler, size);
  if (object != nullptr && size != 0 && size <= kLargestSmallObject && probability > 0) {
    const size_t footprint = (size + 15) & ~size_t{15};
    record({reinterpret_cast<uintptr_t>(object), size, footprint, 0, 0,
            protocol::BlockKind::kSmallObject, 0},
           probability);
  }
  return object;
}

// The context stays the original allocator's, so the fast paths are a test and a jump.
template <int Domain>
struct Hooks {
  static void* malloc(void* context, size_t size) {
    if (t_sampler.skips(size)) return g_original[Domain].malloc(context, size);
    return malloc_slowly(context, size);
  }

  static void free(void* context, void* object) {
    if (g_image.samples.may_hold(object)) [[unlikely]] {
      return free_slowly(context, object);
    }
    g_original[Domain].free(context, object);
  }

  static void* calloc(void* context, size_t count, size_t size) {
    void* object = g_original[Domain].calloc(context, count, size);
    return t_sampler.skips(count * size) ? object : consider(object, count * size);
  }

  static void* realloc(void* context, void* old, size_t size) {
    void* object = nullptr;
    {
      Freeing freeing(old);
      object = g_original[Domain].realloc(context, old, size);
      if (object == nullptr) freeing.cancel();
    }
    return t_sampler.skips(size) ? object : consider(object, size);
  }

  [[gnu::noinline]] static void* malloc_slowly(void* context, size_t size) {
    return consider(g_original[Domain].malloc(context, size), size);
  }

  [[gnu::noinline]] static void free_slowly(void* context, void* object) {
    const Freeing freeing(object);
    g_original[Domain].free(context, object);
  }

  // tracemalloc.stop() puts back what start() had found, and so removes hooks that came between.
  // Another's hook has a context, and may be calling ours. pymalloc has none.
  static void keep_installed(const cpython::Interpreter& python) {
    Allocator current{};
    python.get_allocator(Domain, &current);
    const bool was_installed = g_original[Domain].malloc != nullptr;
    if (was_installed && (current.malloc == malloc || current.context != nullptr)) return;
    g_original[Domain] = current;
    Allocator hooks{current.context, malloc, calloc, realloc, free};
    python.set_allocator(Domain, &hooks);
  }
};

}  // namespace

bool follow_small_object_request() {
  if (!g_program.python.is_running() || g_image.tables.load()->control.sample_small_objects == 0)
    return false;
  Hooks<kMemoryDomain>::keep_installed(g_program.python);
  Hooks<kObjectDomain>::keep_installed(g_program.python);
  return true;
}

}  // namespace memwhy::probe
