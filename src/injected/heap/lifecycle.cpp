// Start-up, fork, and the calls that need a process with one thread.

#include <gnu/libc-version.h>
#include <malloc.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <string_view>

#include "common/protocol/heap.h"
#include "injected/heap/next.h"
#include "injected/heap/scavenger_thread.h"
#include "injected/heap/state.h"
#include "injected/interpose/host.h"

namespace memwhy::heap {

constinit Heap g_heap{};
constinit ProcessState g_process{};

namespace {

constexpr size_t kShardSize = size_t{512} << 30;
constexpr int64_t kMappingBudget = 16'000;

// A process ends with its last thread, so the scavenger must not outlive a main thread that calls
// pthread_exit. This key's destructor stops it.
pthread_key_t g_main_thread;

Layout choose_layout() {
  constexpr size_t kLeeway = protocol::kHeapEnd - protocol::kHeapBegin - Heap::kShards * kShardSize;
  uint64_t random = 0;
  kernel::call(SYS_getrandom, reinterpret_cast<long>(&random), sizeof random, GRND_NONBLOCK);
  const bool is_new_glibc = strverscmp(gnu_get_libc_version(), "2.43") >= 0;
  return {protocol::kHeapBegin + random % kLeeway / kChunkSize * kChunkSize, kShardSize,
          kMappingBudget, is_new_glibc ? Header::kGlibcPart : 0};
}

Policy choose_policy() {
  const char* setting = std::getenv(protocol::kHeapVariable);
  const std::string_view name = setting != nullptr ? setting : "";
  if (name == "lean") return Policy::kLean;
  if (!name.empty() && name != "steady") {
    constexpr std::string_view kWarning =
        "memwhy: MEMWHY_HEAP is not steady or lean; using steady\n";
    kernel::call(SYS_write, STDERR_FILENO, reinterpret_cast<long>(kWarning.data()),
                 kWarning.size());
  }
  return Policy::kSteady;
}

// glibc raises its threshold for trimming when it frees large blocks, and now sees none. And what
// a trim merges from a thread's fast bins into the top of its arena would never be given back.
void tune_glibc() {
  const char* tunables = std::getenv("GLIBC_TUNABLES");
  if (tunables != nullptr && std::strstr(tunables, "glibc.malloc.") != nullptr) return;
  if (std::getenv("MALLOC_TRIM_THRESHOLD_") == nullptr) mallopt(M_TRIM_THRESHOLD, 4 * kMiB);
  mallopt(M_MXFAST, 0);
}

void before_fork() {
  suspend_scavenger();
  g_heap.freeze();
}

void after_fork_in_parent() {
  g_heap.thaw();
  resume_scavenger();
}

void after_fork_in_child() {
  std::construct_at(&g_process);  // For older kernels.
  pthread_setspecific(g_main_thread, &g_heap);
  g_heap.thaw_in_child();
  resume_scavenger();
}

void open_heap() {
  kernel::call(SYS_madvise, reinterpret_cast<long>(&g_process), sizeof g_process, MADV_WIPEONFORK);
  t_is_main = true;
  tune_glibc();
  g_heap.open(choose_layout(), g_process.controls);
  if (interpose::register_fork_handlers(before_fork, after_fork_in_parent, after_fork_in_child) ==
          0 &&
      pthread_key_create(&g_main_thread, [](void*) { suspend_scavenger(); }) == 0 &&
      pthread_setspecific(g_main_thread, &g_heap) == 0) {
    enable_scavenger(choose_policy());
  }
}

// A heap that is not open passes every block on to the next allocator.
[[gnu::constructor]] void start() {
  const int errno_before = errno;
  resolve_next();
  if (!interpose::is_foreign()) open_heap();
  dlerror();  // Or the job's first call would report a function that its libc lacks.
  errno = errno_before;
}

template <typename Call>
int single_threaded(Call call) {
  suspend_scavenger();
  const int result = call();
  resume_scavenger();
  return result;
}

}  // namespace

MEMWHY_HOOK int unshare(int flags) noexcept {
  return single_threaded([&] { return g_next.unshare(flags); });
}

MEMWHY_HOOK int setns(int descriptor, int type) noexcept {
  return single_threaded([&] { return g_next.setns(descriptor, type); });
}

// RTLD_NEXT goes by the caller, so this must not end in a jump.
MEMWHY_HOOK void* memwhy_heap_next(const char* name) {
  void* volatile function = dlsym(RTLD_NEXT, name);
  return function;
}

// For the .NET start-up hook.
MEMWHY_HOOK int64_t memwhy_heap_live() { return g_heap.live(); }

MEMWHY_HOOK void memwhy_heap_publish(std::atomic<uint64_t>* cached) {
  *cached = g_heap.cached();
  g_process.controls.cache_size = cached;
}

}  // namespace memwhy::heap
