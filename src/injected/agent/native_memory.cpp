#include "injected/agent/native_memory.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "common/protocol/heap.h"

namespace memwhy::agent {

namespace {

const void* module_of(const void* address) {
  Dl_info module{};
  return dladdr(address, &module) != 0 ? module.dli_fbase : nullptr;
}

}  // namespace

Allocator Allocator::find() {
  void* usable_size = dlsym(RTLD_DEFAULT, "malloc_usable_size");
  if (void* below_heap = dlsym(RTLD_DEFAULT, protocol::kHeapNextEntry);
      module_of(below_heap) == module_of(usable_size)) {
    usable_size = reinterpret_cast<protocol::HeapNext*>(below_heap)("malloc_usable_size");
  }
  if (module_of(usable_size) == module_of(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"))) return {};
  Allocator allocator{
      reinterpret_cast<decltype(Allocator::usable_size)>(usable_size),
      reinterpret_cast<decltype(tcmalloc_ownership)>(
          dlsym(RTLD_DEFAULT, "MallocExtension_GetOwnership")),
      reinterpret_cast<decltype(mimalloc_owns)>(dlsym(RTLD_DEFAULT, "mi_is_in_heap_region"))};
  // A thread's first call may take locks, and the search must never be abandoned holding one.
  void* block = std::malloc(1);
  allocator.usable_size(block);
  if (allocator.tcmalloc_ownership != nullptr) allocator.tcmalloc_ownership(block);
  std::free(block);
  return allocator;
}

NativeMemory::NativeMemory(Budget& budget, const Allocator& allocator)
    : allocator_(allocator), ranges_(budget), classes_(budget) {
  read_maps();
}

void NativeMemory::read_maps() {
  const int maps = open("/proc/self/maps", O_RDONLY);
  char buffer[16384];
  char line[128];  // A path's start is enough.
  size_t length = 0;
  for (ssize_t got = 0; (got = read(maps, buffer, sizeof buffer)) > 0;) {
    for (const char letter : std::span(buffer, got)) {
      if (length + 1 < sizeof line) line[length++] = letter;
      if (letter != '\n') continue;
      line[length] = '\0';
      length = 0;
      add_range(line);
    }
  }
  close(maps);
}

// Devices and shared mappings are left out, as reading one can have effects. .NET keeps its types
// in a shared mapping that no other process has.
void NativeMemory::add_range(const char* line) {
  char* rest = nullptr;
  const uintptr_t begin = std::strtoul(line, &rest, 16);
  const uintptr_t end = std::strtoul(rest + 1, &rest, 16);
  const bool is_own = rest[4] == 'p' || std::strstr(rest, " /memfd:doublemapper") != nullptr;
  if (rest[1] != 'r' || !is_own || std::strstr(rest, " /dev/") != nullptr) return;
  const bool is_heap =
      rest[2] == 'w' && std::strchr(rest, '/') == nullptr && std::strstr(rest, "[stack") == nullptr;
  ranges_.push({begin, end, is_heap ? Region::kHeap : Region::kLibrary});
}

NativeMemory::Region NativeMemory::look_up(uintptr_t address, Range& recent) {
  const Range* range = std::ranges::upper_bound(ranges_, address, {}, &Range::end);
  if (range == ranges_.end() || address < range->begin) return Region::kNone;
  recent = *range;
  return range->region;
}

size_t NativeMemory::block_size(uintptr_t address) {
  constexpr size_t kLargestBlock = 4 << 20;
  if (address % 16 != 0 || !is_heap(address - 8)) return 0;
  if (protocol::is_in_heap(address)) {
    // Our heap's blocks have the header of one that glibc has mapped, and start a little later.
    const bool starts_block = address % 4096 == 64 && load(address - 16) == 48;
    const size_t size = load(address - 8);
    return starts_block && size % 16 == 2 && size <= kLargestBlock ? size - 18 : 0;
  }
  if (allocator_.usable_size != nullptr) {
    constexpr int kOwned = 1;
    auto* block = reinterpret_cast<void*>(address);
    if (allocator_.tcmalloc_ownership != nullptr && allocator_.tcmalloc_ownership(block) != kOwned)
      return 0;
    if (allocator_.mimalloc_owns != nullptr && !allocator_.mimalloc_owns(block)) return 0;
    // These also answer for a pointer into a block. They lay blocks of one size side by side from
    // the start of a page, so the alignment gives many such pointers away.
    const size_t size = allocator_.usable_size(block);
    return size != 0 && address % std::min<size_t>(size & -size, 64) == 0
               ? std::min(size, kLargestBlock)
               : 0;
  }
  // A glibc chunk's size precedes it, and the next chunk's says whether this one is in use.
  constexpr uintptr_t kFlags = 7;
  constexpr uintptr_t kMapped = 2;
  constexpr uintptr_t kPreviousInUse = 1;
  const uintptr_t header = load(address - 8);
  const size_t size = header & ~kFlags;
  if (size < 32 || size > kLargestBlock || size % 16 != 0) return 0;
  if ((header & kMapped) != 0) return size % 4096 == 0 && address % 4096 == 16 ? size - 16 : 0;
  if (!is_heap(address - 8 + size)) return 0;
  const uintptr_t next = load(address - 8 + size);
  const bool in_use =
      (next & (kPreviousInUse | kMapped | 8)) == kPreviousInUse && next >= 32 && next >> 40 == 0;
  return in_use ? size - 8 : 0;
}

// The Itanium ABI: a virtual table is preceded by its type_info, whose second word is the name.
const char* NativeMemory::class_of(uintptr_t address) {
  const uintptr_t table = load(address);
  if (region_of(table - 16) != Region::kLibrary) return nullptr;
  return classes_.get(table, [this](uintptr_t known) -> const char* {
    const uintptr_t info = load(known - 8);
    if (load(known - 16) != 0 || region_of(info + 8) != Region::kLibrary) return nullptr;
    const uintptr_t name = load(info + 8);
    if (region_of(name & ~uintptr_t{7}) != Region::kLibrary) return nullptr;
    const char* text = reinterpret_cast<const char*>(name);
    if (*text == '*') ++text;
    return *text == 'N' || *text == 'S' || (*text >= '1' && *text <= '9') ? text : nullptr;
  });
}

size_t demangle_class(const char* mangled, std::span<char> out) {
  size_t used = 0;
  const auto append = [&](std::string_view text) {
    for (const char letter : text) {
      if (used + 1 < out.size()) out[used++] = letter;
    }
  };
  const bool nested = *mangled == 'N';
  if (nested) ++mangled;
  while (*mangled >= '1' && *mangled <= '9' && (nested || used == 0)) {
    char* name = nullptr;
    const size_t stated = std::strtoul(mangled, &name, 10);
    const std::string_view part(name, strnlen(name, stated));
    if (!part.starts_with("_GLOBAL__N")) {
      if (used != 0) append("::");
      append(part);
    }
    mangled = name + part.size();
  }
  out[used] = '\0';
  return used;
}

}  // namespace memwhy::agent
