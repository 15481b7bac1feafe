#include "injected/agent/dotnet/managed_roots.h"

#include <dirent.h>
#include <link.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <span>
#include <string_view>

#include "injected/agent/sandbox.h"

namespace memwhy::agent {
namespace {

// A segment of a handle table has a page of bookkeeping, and then blocks of handles. The handles of
// a block are all of one type.
constexpr size_t kBlocks = 120;
constexpr size_t kBlockBytes = 512;
constexpr size_t kFirstBlock = 4096;
constexpr size_t kBlockTypes = 1560;  // One byte for each block.
constexpr size_t kValueBlocks = kBlockTypes + kBlocks;

enum class HandleType : uint8_t { kStrong = 2, kPinned = 3, kCounted = 5, kDependent = 6 };

// glibc gives the kernel the address of a list inside each thread's descriptor.
uintptr_t robust_list_of(int thread) {
  uintptr_t head = 0;
  size_t size = 0;
  syscall(SYS_get_robust_list, thread, &head, &size);
  return head;
}

}  // namespace

ManagedRoots::ManagedRoots(Budget& budget)
    : threads_(budget), ranges_(budget), dependents_(budget) {
  list_threads();
  find_runtimes_storage();
}

void ManagedRoots::list_threads() {
  const uintptr_t offset = robust_list_of(0) - pthread_self();
  DIR* tasks = opendir("/proc/self/task");
  if (tasks == nullptr) return;
  while (const dirent* task = readdir(tasks)) {
    const int id = static_cast<int>(std::strtol(task->d_name, nullptr, 10));
    const uintptr_t list = id > 0 ? robust_list_of(id) : 0;
    if (list == 0) continue;
    threads_.push(list - offset);
    if (id == getpid()) main_thread_ = list - offset;
  }
  closedir(tasks);
}

void ManagedRoots::find_runtimes_storage() {
  const auto look_at = [](dl_phdr_info* module, size_t /*size*/, void* argument) {
    if (!std::string_view(module->dlpi_name).ends_with("/libcoreclr.so")) return 0;
    auto& roots = *static_cast<ManagedRoots*>(argument);
    roots.storage_module_ = module->dlpi_tls_modid;
    for (const auto& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
      if (segment.p_type == PT_TLS) roots.storage_size_ = segment.p_memsz;
    }
    return 1;
  };
  dl_iterate_phdr(look_at, this);
}

bool ManagedRoots::find(const protocol::DotnetTables& dotnet, NativeMemory& memory) {
  for (const uintptr_t thread : threads_) {
    // A descriptor lies at the top of its thread's stack, but the first thread's is the kernel's.
    add_stack(thread == main_thread_ ? getauxval(AT_RANDOM) : thread, memory);
    attempt([&] { add_thread_storage(thread); });
  }
  const uint32_t segments = dotnet.handle_segment_count;
  for (const uintptr_t segment :
       std::span(dotnet.handle_segments, std::min(segments, protocol::kMaxHandleSegments))) {
    if (memory.is_heap(segment)) attempt([&] { add_handles(segment); });
  }
  return segments <= protocol::kMaxHandleSegments;
}

void ManagedRoots::add_stack(uintptr_t inside, NativeMemory& memory) {
  const uintptr_t top = inside & ~uintptr_t{7};
  const auto* mapping =
      std::ranges::upper_bound(memory.ranges(), top, {}, &NativeMemory::Range::end);
  if (mapping != memory.ranges().end() && mapping->begin <= top)
    ranges_.push({mapping->begin, top});
}

// From .NET 9, [ThreadStatic] fields are reached from here. The descriptor's second word points
// into a vector with two words for each module, which has its length just before it.
void ManagedRoots::add_thread_storage(uintptr_t thread) {
  const uintptr_t vector = load(thread + 8);
  if (storage_module_ == 0 || storage_module_ > load(vector - 16)) return;
  const uintptr_t block = load(vector + 16 * storage_module_);
  if (block != 0 && block != UINTPTR_MAX) ranges_.push({block, block + storage_size_ / 8 * 8});
}

void ManagedRoots::add_handles(uintptr_t segment) {
  const auto block_at = [segment](size_t index) {
    return segment + kFirstBlock + index * kBlockBytes;
  };
  for (size_t index = 0; index < kBlocks; ++index) {
    const uintptr_t block = block_at(index);
    const auto type = load<HandleType>(segment + kBlockTypes + index);
    if (type == HandleType::kStrong || type == HandleType::kPinned || type == HandleType::kCounted)
      ranges_.push({block, block + kBlockBytes});
    if (type != HandleType::kDependent) continue;
    const uintptr_t values = block_at(load<uint8_t>(segment + kValueBlocks + index));
    for (size_t at = 0; at < kBlockBytes; at += 8) {
      if (const uintptr_t key = load(block + at)) dependents_.push({key, load(values + at)});
    }
  }
}

}  // namespace memwhy::agent
