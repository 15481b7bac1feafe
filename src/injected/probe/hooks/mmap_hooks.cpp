// mmap, munmap and mremap, by name or through syscall(). glibc's malloc calls its own copies, which
// never come here.

#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include <cerrno>
#include <cstdarg>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "common/machine/instructions.h"
#include "common/protocol/heap.h"
#include "injected/probe/integrations/dotnet.h"
#include "injected/probe/next.h"
#include "injected/probe/record.h"
#include "injected/probe/refusal.h"
#include "injected/probe/small_objects.h"
#include "injected/probe/state.h"

// Null unless our heap is loaded.
extern "C" [[gnu::weak]] void* memwhy_heap_next(const char* name);

namespace memwhy::probe {
namespace {

using protocol::Block;
using protocol::BlockKind;

size_t whole_pages(size_t size) { return (size + kPageSize - 1) & ~(kPageSize - 1); }

// The heap's blocks are counted when malloc returns them, so its mappings must not be. The return
// address would not tell, since another library's hook may lie between the heap and us.
bool belongs_to_heap(const void* address) {
  return memwhy_heap_next != nullptr && protocol::is_in_heap(reinterpret_cast<uintptr_t>(address));
}

Block forget(const void* address, size_t size) {
  if (!g_image.samples.has_mappings() || t_thread.in_probe) return {};
  const InProbe in_probe;
  const auto begin = reinterpret_cast<uintptr_t>(address);
  return g_image.samples.unmap(*g_image.tables, begin, begin + whole_pages(size));
}

BlockKind private_kind(size_t size, uintptr_t caller) {
  if (g_program.allocator.contains(caller)) return BlockKind::kAllocatorMapping;
  const size_t arena_size = g_program.python.version >= 0x030a0000 ? 1 << 20 : 1 << 18;
  if (!g_program.python.contains(caller) || size != arena_size) return BlockKind::kAnonymousMapping;
  return follow_small_object_request() ? BlockKind::kArena : BlockKind::kUnsampledArena;
}

void classify(Block& block, int flags, int descriptor, const void* caller) {
  const InProbe in_probe;
  const bool shared = (flags & MAP_SHARED) != 0;
  if ((flags & MAP_ANONYMOUS) != 0) {
    block.kind = shared ? BlockKind::kSharedMapping
                        : private_kind(block.size, reinterpret_cast<uintptr_t>(caller));
    return;
  }
  struct statfs system {};
  struct stat file {};
  block.kind = BlockKind::kFileMapping;
  if (shared && fstatfs(descriptor, &system) == 0 && system.f_type == TMPFS_MAGIC &&
      syscall(SYS_fstat, descriptor, &file) == 0 && S_ISREG(file.st_mode)) {
    block.kind = BlockKind::kSharedMapping;
    block.backed = file.st_size > 0 && file.st_blocks * 512 >= file.st_size ? 1 : 0;
  }
}

double choose_mapping(size_t size) {
  return t_thread.sampler.skips(size) ? 0 : choose(t_thread.sampler, size);
}

// Runtimes try for huge pages, for one address and for vast reservations, and have other ways. If
// an allocator fails for good, so does malloc.
bool is_refusal(int protection, int flags, const void* caller) {
  constexpr int kTentative = MAP_HUGETLB | MAP_FIXED_NOREPLACE | MAP_32BIT;
  return errno == ENOMEM && protection != PROT_NONE && (flags & kTentative) == 0 &&
         !g_program.allocator.contains(reinterpret_cast<uintptr_t>(caller));
}

// If the next library's mmap goes through syscall(), this is reached twice for one mapping, and the
// second time replaces the first.
void* note_mapping(void* address, size_t size, int protection, int flags, int descriptor,
                   const void* caller) {
  if (address == MAP_FAILED && is_refusal(protection, flags, caller)) note_refusal(0, size);
  if (address == MAP_FAILED || belongs_to_heap(address)) return address;
  size = whole_pages(size);
  forget(address, size);  // MAP_FIXED replaces what was there, and raw munmaps go unseen.
  if ((flags & MAP_ANONYMOUS) != 0 && is_dotnet_heap(address, size, protection, caller))
    return address;
  if (const double probability = choose_mapping(size); probability > 0) {
    Block block{reinterpret_cast<uintptr_t>(address), size, size, 0, 0, BlockKind::kNone, 0};
    classify(block, flags, descriptor, caller);
    record(block, probability);
  }
  return address;
}

// Call it before the unmapping, as another thread may map the same range the moment that it is
// free.
void note_unmapping(void* address, size_t size) {
  if (belongs_to_heap(address)) return;
  if (reinterpret_cast<uintptr_t>(address) % kPageSize == 0) forget(address, size);
  forget_dotnet_heap(address, size);
}

template <typename Call>
void* remap(void* old, size_t old_size, size_t size, Call call) {
  if (belongs_to_heap(old)) return call();
  const Moving moving(size >= protocol::kFirstInterval);
  Block block = forget(old, old_size);
  void* address = call();
  const bool moved = address != MAP_FAILED;
  if (moved) forget(address, size);
  // Only a sample knows what kind of mapping this is. Without one, take the likeliest.
  if (!moved && block.kind == BlockKind::kNone) return address;
  if (block.kind == BlockKind::kNone) block.kind = BlockKind::kAnonymousMapping;
  block.address = reinterpret_cast<uintptr_t>(moved ? address : old);
  block.size = block.weight = whole_pages(moved ? size : old_size);
  if (moved) block.stack = 0;
  const double probability = choose_mapping(block.size);
  if (probability > 0) record(block, probability);
  return address;
}

// UCX and Open MPI overwrite the start of libc's mmap with a jump to their own, which ends in
// syscall(). malloc's mappings then come that way too, and its blocks would be counted twice.
bool is_libc_patched() {
  return g_program.libc_mmap != nullptr &&
         std::memcmp(g_program.libc_mmap, g_program.libc_mmap_start,
                     sizeof g_program.libc_mmap_start) != 0;
}

}  // namespace

MEMWHY_HOOK void* mmap(void* hint, size_t size, int protection, int flags, int descriptor,
                       off_t offset) noexcept {
  return note_mapping(g_next.mmap(hint, size, protection, flags, descriptor, offset), size,
                      protection, flags, descriptor, __builtin_return_address(0));
}

MEMWHY_HOOK void* mmap64(void* hint, size_t size, int protection, int flags, int descriptor,
                         off64_t offset) noexcept {
  return note_mapping(g_next.mmap(hint, size, protection, flags, descriptor, offset), size,
                      protection, flags, descriptor, __builtin_return_address(0));
}

MEMWHY_HOOK int munmap(void* address, size_t size) noexcept {
  note_unmapping(address, size);
  return g_next.munmap(address, size);
}

MEMWHY_HOOK void* mremap(void* old, size_t old_size, size_t size, int flags, ...) noexcept {
  constexpr int kDontUnmap = 4;  // From Linux 5.7, and so not in older headers.
  va_list rest;
  va_start(rest, flags);
  void* destination = (flags & (MREMAP_FIXED | kDontUnmap)) != 0 ? va_arg(rest, void*) : nullptr;
  va_end(rest);
  return remap(old, old_size, size,
               [=] { return g_next.mremap(old, old_size, size, flags, destination); });
}

// The arguments after `size` are named as mmap has them. For mremap, `protection` is the new size.
extern "C" [[gnu::used]] void* memwhy_mapping_syscall(long number, void* address, long size,
                                                      long protection, long flags, long descriptor,
                                                      long offset) {
  const auto call = [=] {
    return reinterpret_cast<void*>(g_next.syscall(number, reinterpret_cast<long>(address), size,
                                                  protection, flags, descriptor, offset));
  };
  if (t_thread.in_probe) return call();
  if (number == SYS_munmap) note_unmapping(address, size);
  if (number == SYS_munmap || is_libc_patched()) return call();
  if (number == SYS_mremap) return remap(address, size, protection, call);
  return note_mapping(call(), size, static_cast<int>(protection), static_cast<int>(flags),
                      static_cast<int>(descriptor), __builtin_return_address(0));
}

// Any other call must pass with no frame of ours: vfork returns twice, and clone on a new stack.
static_assert(offsetof(Next, syscall) == 0);
MEMWHY_DISPATCH_SYSCALL(memwhy_mapping_syscall, memwhy_next);

}  // namespace memwhy::probe
