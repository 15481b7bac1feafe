// The malloc family. Nearly every call is one test and a jump to the next allocator.
// reallocarray, strdup and operator new reach these through the dynamic linker.

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "injected/probe/next.h"
#include "injected/probe/record.h"
#include "injected/probe/refusal.h"
#include "injected/probe/state.h"

namespace memwhy::probe {
namespace {

// Counting a block's header and padding as live keeps them out of the measure of retention.
uint64_t footprint(void* block) {
  const bool has_header = g_program.allocator.begin == g_program.libc.begin;
  return g_next.malloc_usable_size(block) + (has_header ? sizeof(size_t) : 0);
}

void* consider(void* block, size_t size, uint64_t born_ns = 0) {
  if (block == nullptr) {
    if (size != 0 && errno == ENOMEM) note_refusal(0, size);
    return nullptr;
  }
  if (const double probability = choose(t_thread.sampler, size); probability > 0) {
    record({reinterpret_cast<uintptr_t>(block), size, footprint(block), born_ns, 0,
            protocol::BlockKind::kMalloc, 0},
           probability);
  }
  return block;
}

// The slow paths are out of line, so that the hooks need no stack frame.
template <auto Entry, typename... Arguments>
[[gnu::noinline]] void* allocate_slowly(Arguments... arguments, size_t size) {
  return consider((g_next.*Entry)(arguments...), size);
}

template <auto Entry, typename... Arguments>
[[gnu::always_inline]] inline void* allocate(size_t size, Arguments... arguments) {
  if (t_thread.sampler.skips(size)) return (g_next.*Entry)(arguments...);
  return allocate_slowly<Entry, Arguments...>(arguments..., size);
}

[[gnu::noinline]] void free_slowly(void* block) {
  const Freeing freeing(block);
  g_next.free(block);
}

[[gnu::noinline]] void* reallocate_slowly(void* old, size_t size, bool skipped) {
  void* block = nullptr;
  uint64_t born_ns = 0;
  std::optional<Moving> moving;
  {
    Freeing freeing(old);
    born_ns = freeing.born_ns();
    block = g_next.realloc(old, size);
    if (block == nullptr && size != 0) freeing.cancel();
    moving.emplace(born_ns != 0 && size >= protocol::kFirstInterval);
  }
  return skipped ? block : consider(block, size, born_ns);
}

[[gnu::noinline]] int align_slowly(void** out, size_t alignment, size_t size) {
  const int error = g_next.posix_memalign(out, alignment, size);
  if (error == 0) consider(*out, size);
  if (error == ENOMEM) note_refusal(0, size);
  return error;
}

}  // namespace

MEMWHY_HOOK void* malloc(size_t size) noexcept { return allocate<&Next::malloc>(size, size); }

MEMWHY_HOOK void free(void* block) noexcept {
  if (g_image.samples.may_hold(block)) [[unlikely]] {
    return free_slowly(block);
  }
  g_next.free(block);
}

// If the product overflows, the next calloc fails and nothing is recorded.
MEMWHY_HOOK void* calloc(size_t count, size_t size) noexcept {
  return allocate<&Next::calloc>(count * size, count, size);
}

MEMWHY_HOOK void* realloc(void* old, size_t size) noexcept {
  const bool skipped = t_thread.sampler.skips(size);
  if (skipped && !g_image.samples.may_hold(old)) return g_next.realloc(old, size);
  return reallocate_slowly(old, size, skipped);
}

MEMWHY_HOOK int posix_memalign(void** out, size_t alignment, size_t size) noexcept {
  if (t_thread.sampler.skips(size)) return g_next.posix_memalign(out, alignment, size);
  return align_slowly(out, alignment, size);
}

MEMWHY_HOOK void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return allocate<&Next::aligned_alloc>(size, alignment, size);
}

MEMWHY_HOOK void* memalign(size_t alignment, size_t size) noexcept {
  return allocate<&Next::memalign>(size, alignment, size);
}

MEMWHY_HOOK void* valloc(size_t size) noexcept { return allocate<&Next::valloc>(size, size); }

// jemalloc may have none, and its malloc_usable_size cannot measure a block from libc's.
MEMWHY_HOOK void* pvalloc(size_t size) noexcept {
  if (size > SIZE_MAX - kPageSize) {
    errno = ENOMEM;
    return nullptr;
  }
  const size_t rounded = (size + kPageSize - 1) & ~(kPageSize - 1);
  return allocate<&Next::memalign>(rounded, size_t{kPageSize}, rounded);
}

}  // namespace memwhy::probe
