// Which program or library an address lies in. It takes no lock, so it is safe inside malloc, in a
// signal handler and after a fork. The module must stay loaded, as one on the caller's stack does.
#pragma once

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <iterator>

#include "common/machine/instructions.h"
#include "common/machine/memory.h"

#pragma weak _r_debug

namespace memwhy::interpose {

// It is empty for an address in none.
struct Module {
  uintptr_t begin = 0;
  uintptr_t end = 0;
  const uint8_t* unwind_index = nullptr;  // .eh_frame_hdr
  const char* path = "";

  [[nodiscard]] bool contains(uintptr_t address) const { return begin <= address && address < end; }
};

// glibc's dl_find_object, which its headers before 2.35 lack.
struct FoundObject {
  uint64_t flags;
  uintptr_t begin;
  uintptr_t end;
  const link_map* record;
  const uint8_t* unwind_index;
  uint64_t reserved[7];
};
[[gnu::weak, gnu::visibility("default")]] int find_object(
    uintptr_t address, FoundObject* found) asm("_dl_find_object");

// Before 2.35 glibc has only dl_iterate_phdr, which takes a lock. So this reads the loader's own
// list, which another thread may be changing.
class LoadersList {
 public:
  static Module find(uintptr_t address) {
    for (const auto& remembered : recent) {
      const uintptr_t record = remembered.record;
      if (record == 0 || address < remembered.begin || address >= remembered.end) continue;
      if (const Module module = describe(record); module.contains(address)) return module;
    }
    const uintptr_t record = last_before(address);
    const Module module = describe(record);
    if (!module.contains(address)) return {};
    Recent& slot = recent[found++ % std::size(recent)];
    slot.record = record;
    slot.begin = module.begin;
    slot.end = module.end;
    return module;
  }

  static void forget() {
    for (Recent& remembered : recent) remembered.record = 0;
  }

 private:
  struct Recent {
    std::atomic<uintptr_t> record;
    std::atomic<uintptr_t> begin;
    std::atomic<uintptr_t> end;
  };
  static constexpr int kMostRecords = 1 << 14;
  static constexpr size_t kMostSegments = 24;

  // The kernel does the copying, so what has just been unloaded cannot fault, unless that is
  // forbidden.
  static bool read(uintptr_t address, void* into, size_t size) {
    const iovec to{into, size};
    const iovec from{reinterpret_cast<void*>(address), size};
    const long got =
        machine::system_call(SYS_process_vm_readv, machine::system_call(SYS_getpid),
                             reinterpret_cast<long>(&to), 1, reinterpret_cast<long>(&from), 1);
    if (got != -EPERM && got != -ENOSYS) return got == static_cast<long>(size);
    return address != 0 && std::memcpy(into, from.iov_base, size) == into;
  }

  static uintptr_t first() {
    return &_r_debug != nullptr ? reinterpret_cast<uintptr_t>(_r_debug.r_map) : 0;
  }

  static uintptr_t last_before(uintptr_t address) {
    uintptr_t best = 0;
    uintptr_t highest = 0;
    link_map entry{};
    uintptr_t record = first();
    for (int seen = 0; seen < kMostRecords && read(record, &entry, sizeof entry); ++seen) {
      if (entry.l_addr <= address && (best == 0 || entry.l_addr > highest)) {
        best = record;
        highest = entry.l_addr;
      }
      record = reinterpret_cast<uintptr_t>(entry.l_next);
    }
    return best;
  }

  // A library's file header lies at its base. A program that has a fixed place has no base.
  static Module describe(uintptr_t record) {
    link_map entry{};
    ElfW(Ehdr) file{};
    if (!read(record, &entry, sizeof entry)) return {};
    const uintptr_t header =
        entry.l_addr != 0 ? entry.l_addr : getauxval(AT_PHDR) & ~(machine::kPageSize - 1);
    ElfW(Phdr) segments[kMostSegments] = {};
    if (!read(header, &file, sizeof file) || std::memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 ||
        file.e_phnum > kMostSegments ||
        !read(header + file.e_phoff, segments, file.e_phnum * sizeof segments[0])) {
      return {};
    }
    Module module{.begin = header, .path = entry.l_name};
    for (const ElfW(Phdr) & segment : segments) {
      const uintptr_t begin = entry.l_addr + segment.p_vaddr;
      if (segment.p_type == PT_LOAD) module.end = std::max(module.end, begin + segment.p_memsz);
      if (segment.p_type == PT_GNU_EH_FRAME)
        module.unwind_index = reinterpret_cast<const uint8_t*>(begin);
    }
    return module;
  }

  static inline Recent recent[128];
  static inline std::atomic<uint32_t> found;
};

inline Module module_at(uintptr_t address) {
  if (&find_object == nullptr) return LoadersList::find(address);
  FoundObject found{};
  if (find_object(address, &found) != 0) return {};
  return {found.begin, found.end, found.unwind_index, found.record->l_name};
}

inline Module module_at(const void* address) {
  return module_at(reinterpret_cast<uintptr_t>(address));
}

// After a library has been unloaded.
inline void forget_modules() { LoadersList::forget(); }

}  // namespace memwhy::interpose
