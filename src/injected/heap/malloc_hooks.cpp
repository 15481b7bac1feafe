// The malloc family. A small block costs two tests and a jump to the next allocator.

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <utility>

#include "common/protocol/heap.h"
#include "injected/heap/next.h"
#include "injected/heap/scavenger_thread.h"
#include "injected/heap/state.h"

namespace memwhy::heap {
namespace {

// Live in large blocks, or ever asked for in small.
constexpr int64_t kScavengerThreshold = 16 * kMiB;
constexpr int64_t kSmallBytesPerLook = 2 * kMiB;

std::atomic<int64_t> g_small_bytes;
thread_local int64_t t_small_bytes;  // Since the last look.
thread_local int64_t t_page_faults;  // When it last called the scavenger.

[[gnu::always_inline]] inline bool takes_fast_path(size_t size) {
  return size < Heap::kMedium && (t_small_bytes += static_cast<int64_t>(size)) < kSmallBytesPerLook;
}

// What one thread's arena has free is of no use to another's, so it is threads that make glibc
// grow without need.
void look_at_small_blocks(const void* caller) {
  g_small_bytes += std::exchange(t_small_bytes, 0);
  if (g_small_bytes >= kScavengerThreshold) start_scavenger(caller);
  if (t_is_main) return;
  const int64_t faults = kernel::page_faults();
  if ((faults - t_page_faults) * static_cast<int64_t>(kPageSize) < kSmallBytesPerLook / 2) return;
  t_page_faults = faults;
  call_scavenger(kTrimIfGrown);
}

[[gnu::always_inline]] inline bool is_ours(void* block) {
  return protocol::is_in_heap(reinterpret_cast<uintptr_t>(block)) && g_heap.owns(block);
}

// Null if the block is for the next allocator.
void* try_allocate(size_t size, size_t alignment, bool zeroed, const void* caller) {
  // One thread reuses its own arena, so there the waste of whole pages would buy nothing.
  const size_t smallest = t_is_main ? Heap::kLarge : Heap::kMedium;
  const bool is_for_heap = size >= smallest && std::has_single_bit(alignment);
  void* block = is_for_heap ? g_heap.allocate(size, alignment, zeroed) : nullptr;
  if (!g_process.running && g_heap.live() >= kScavengerThreshold) start_scavenger(caller);
  if (block != nullptr && g_heap.wants_cleared_pages()) call_scavenger(kClearAhead);
  if (block == nullptr && size >= Heap::kMedium && size < Heap::kLarge)
    t_small_bytes += static_cast<int64_t>(size);
  if (t_small_bytes >= kSmallBytesPerLook) look_at_small_blocks(caller);
  return block;
}

// The slow paths are out of line, so that the hooks need no stack frame.
template <auto Entry, typename... Arguments>
[[gnu::noinline]] void* allocate_slowly(Arguments... arguments, size_t size, size_t alignment,
                                        bool zeroed, const void* caller) {
  void* block = try_allocate(size, alignment, zeroed, caller);
  return block != nullptr ? block : (g_next.*Entry)(arguments...);
}

template <auto Entry, bool Zeroed = false, typename... Arguments>
[[gnu::always_inline]] inline void* allocate(size_t size, size_t alignment,
                                             Arguments... arguments) {
  if (takes_fast_path(size)) [[likely]] {
    return (g_next.*Entry)(arguments...);
  }
  return allocate_slowly<Entry, Arguments...>(arguments..., size, alignment, Zeroed,
                                              __builtin_return_address(0));
}

[[gnu::noinline]] int align_slowly(void** out, size_t alignment, size_t size, const void* caller) {
  void* block = alignment >= sizeof(void*) ? try_allocate(size, alignment, false, caller) : nullptr;
  if (block == nullptr) return g_next.posix_memalign(out, alignment, size);
  *out = block;
  return 0;
}

// A very large block that keeps growing is better off with glibc, which moves it without copying.
// On the way there, it is never resident twice, and what was never touched stays so.
void* move_to_glibc(void* old, size_t old_size, size_t size) {
  auto* block = static_cast<char*>(g_next.calloc(1, size));
  if (block == nullptr) return nullptr;
  const auto* from = static_cast<const char*>(old);
  const uintptr_t first_chunk = round_up(reinterpret_cast<uintptr_t>(old), kChunkSize);
  for (size_t done = 0, piece = 0; done < old_size; done += piece) {
    const char* source = from + done;
    piece = kPageSize - reinterpret_cast<uintptr_t>(source) % kPageSize;
    if (*source != 0 || std::memcmp(source, source + 1, piece - 1) != 0)
      std::memcpy(block + done, source, piece);
    const uintptr_t end = reinterpret_cast<uintptr_t>(source) + piece;
    if (end % kChunkSize == 0 && end > first_chunk) kernel::drop({end - kChunkSize, kChunkSize});
  }
  return block;
}

[[gnu::noinline]] void* reallocate_ours(void* old, size_t size, const void* caller) {
  const size_t old_size = Header::of(old).usable;
  if (size >= std::min(old_size, Heap::kLarge) / 2 && g_heap.resize_in_place(old, size)) return old;
  void* block = nullptr;
  if (size > old_size && old_size >= Heap::kVeryLarge && !kernel::t_in_libc) {
    block = move_to_glibc(old, old_size, size);
  } else if (size != 0) {
    block = allocate_slowly<&Next::malloc, size_t>(size, size, 1, false, caller);
    if (block != nullptr) std::memcpy(block, old, std::min(size, old_size));
  }
  if (block == nullptr && size != 0) return size <= old_size ? old : nullptr;
  g_heap.free(old);
  return block;
}

[[gnu::noinline]] void* reallocate_theirs(void* old, size_t size, const void* caller) {
  const size_t old_size = old != nullptr ? g_next.malloc_usable_size(old) : 0;
  void* block = old_size < 2 * Heap::kLarge ? try_allocate(size, 1, false, caller) : nullptr;
  if (block == nullptr) return g_next.realloc(old, size);
  if (old != nullptr) std::memcpy(block, old, std::min(size, old_size));
  g_next.free(old);
  return block;
}

size_t saturated_product(size_t count, size_t size) {
  size_t product = 0;
  return __builtin_mul_overflow(count, size, &product) ? SIZE_MAX : product;
}

}  // namespace

MEMWHY_HOOK void* malloc(size_t size) noexcept { return allocate<&Next::malloc>(size, 1, size); }

MEMWHY_HOOK void free(void* block) noexcept {
  if (is_ours(block)) [[unlikely]] {
    return g_heap.free(block);
  }
  g_next.free(block);
}

MEMWHY_HOOK void* calloc(size_t count, size_t size) noexcept {
  return allocate<&Next::calloc, true>(saturated_product(count, size), 1, count, size);
}

MEMWHY_HOOK void* realloc(void* old, size_t size) noexcept {
  if (is_ours(old)) return reallocate_ours(old, size, __builtin_return_address(0));
  if (takes_fast_path(size)) return g_next.realloc(old, size);
  return reallocate_theirs(old, size, __builtin_return_address(0));
}

MEMWHY_HOOK int posix_memalign(void** out, size_t alignment, size_t size) noexcept {
  if (takes_fast_path(size)) return g_next.posix_memalign(out, alignment, size);
  return align_slowly(out, alignment, size, __builtin_return_address(0));
}

MEMWHY_HOOK void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return allocate<&Next::aligned_alloc>(size, alignment, alignment, size);
}

MEMWHY_HOOK void* memalign(size_t alignment, size_t size) noexcept {
  return allocate<&Next::memalign>(size, alignment, alignment, size);
}

MEMWHY_HOOK size_t malloc_usable_size(void* block) noexcept {
  return is_ours(block) ? Header::of(block).usable : g_next.malloc_usable_size(block);
}

MEMWHY_HOOK int malloc_trim(size_t pad) noexcept {
  const bool had_cache = g_heap.cached() > 0;
  g_heap.purge();
  // musl has none.
  const bool has_trimmed = g_next.malloc_trim != nullptr && g_next.malloc_trim(pad) != 0;
  return has_trimmed || had_cache ? 1 : 0;
}

MEMWHY_HOOK void* valloc(size_t size) noexcept {
  return allocate<&Next::memalign>(size, kPageSize, kPageSize, size);
}

MEMWHY_HOOK void* pvalloc(size_t size) noexcept {
  size = size > SIZE_MAX - kPageSize ? SIZE_MAX : round_up(size, kPageSize);
  return allocate<&Next::memalign>(size, kPageSize, kPageSize, size);
}

// These go through the hooks above, and the probe's if it is loaded. The next allocator's own
// versions might not.

MEMWHY_HOOK void* reallocarray(void* old, size_t count, size_t size) noexcept {
  return realloc(old, saturated_product(count, size));
}

MEMWHY_HOOK void free_sized(void* block, size_t /*size*/) noexcept { free(block); }

MEMWHY_HOOK void free_aligned_sized(void* block, size_t /*alignment*/, size_t /*size*/) noexcept {
  free(block);
}

}  // namespace memwhy::heap
