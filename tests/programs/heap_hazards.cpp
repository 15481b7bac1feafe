// Does the one thing that its argument names, which a careless heap would not survive. It prints
// "ok", or what went wrong.

#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "common/protocol/heap.h"

namespace {

constexpr size_t kMiB = 1 << 20;
volatile size_t g_most = SIZE_MAX;

void require(bool condition, const char* what) {
  if (condition) return;
  std::puts(what);
  std::exit(1);
}

template <typename Condition>
void eventually(Condition condition, const char* what) {
  for (int tries = 0; tries < 6000 && !condition(); ++tries) usleep(10'000);
  require(condition(), what);
}

size_t status(const std::string& name) {
  std::ifstream file("/proc/self/status");
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(name)) return std::stoul(line.substr(name.size() + 1));
  }
  return 0;
}
size_t resident() { return status("RssAnon") << 10; }

bool is_ours(const void* block) {
  return memwhy::protocol::is_in_heap(reinterpret_cast<uintptr_t>(block));
}
char* filled(size_t size, char value = 1) {
  return static_cast<char*>(std::memset(std::malloc(size), value, size));
}
bool all_are(const void* block, size_t size, char value) {
  const auto* bytes = static_cast<const char*>(block);
  return std::all_of(bytes, bytes + size, [=](char byte) { return byte == value; });
}
void start_janitor() {
  eventually([] { return std::free(filled(24 * kMiB)), status("Threads") > 1; }, "it starts");
}

char* g_early;
[[gnu::section(".preinit_array"), gnu::used]] void (*g_before_constructors)() = [] {
  g_early = filled(kMiB, 5);
};

void semantics() {
  require(!is_ours(g_early) && malloc_usable_size(g_early) >= kMiB, "an early block is measured");
  require(all_are(g_early = static_cast<char*>(realloc(g_early, 2 * kMiB)), kMiB, 5), "and grows");
  std::free(g_early);
  for (size_t alignment = 8; alignment <= 64 * kMiB; alignment *= 2) {
    void* blocks[3] = {memalign(alignment, kMiB), aligned_alloc(alignment, kMiB)};
    require(posix_memalign(&blocks[2], alignment, kMiB) == 0, "posix_memalign");
    for (void* block : blocks) {
      require(is_ours(block) && reinterpret_cast<uintptr_t>(block) % alignment == 0, "alignment");
      std::free(std::memset(block, 1, malloc_usable_size(block)));
    }
  }
  void* block = nullptr;
  for (const size_t alignment : {0, 4, 24})
    require(posix_memalign(&block, alignment, kMiB) == EINVAL && block == nullptr, "bad alignment");
  require(reinterpret_cast<uintptr_t>(valloc(kMiB)) % 4096 == 0, "valloc");
  require(malloc_usable_size(pvalloc(kMiB + 1)) >= kMiB + 4096, "pvalloc");
  require(all_are(std::calloc(kMiB, 3), 3 * kMiB, 0), "calloc clears reused pages");

  char* volatile kept = filled(kMiB, 7);
  const auto fails = [](const void* result) {
    return result == nullptr && std::exchange(errno, 0) == ENOMEM;
  };
  require(fails(std::malloc(g_most)) && fails(std::calloc(g_most / 2 + kMiB, 2)) &&
              fails(pvalloc(g_most)) && fails(memalign(4096, g_most - 100)) &&
              fails(std::realloc(kept, g_most - 10)) &&
              fails(reallocarray(kept, g_most / 2 + kMiB, 2)),
          "overflow");
  size_t intact = kMiB;
  for (const size_t size : {3 * kMiB, kMiB / 2, 90 * kMiB, size_t{40'000}, size_t{900}, kMiB}) {
    errno = EDOM;
    kept = static_cast<char*>(std::realloc(kept, size));
    require(all_are(kept, intact = std::min(intact, size), 7), "realloc keeps the contents");
    require(errno == EDOM && is_ours(kept) == (size > 900), "realloc crosses the threshold");
  }
  require(std::realloc(kept, 0) == nullptr, "realloc to nothing frees");
}

void untouched() {
  std::free(filled(200 * kMiB));
  for (int count = 0; count < 4; ++count) {
    require(std::malloc(1000 * kMiB) != nullptr && std::calloc(1000, kMiB) != nullptr, "vast");
  }
  eventually([] { return resident() < 32 * kMiB; }, "untouched blocks are not resident");
}

void sparse() {
  auto* table = static_cast<char*>(std::calloc(1000, kMiB));
  for (size_t at = 0; at < 1000; ++at)
    table[at * kMiB] = *static_cast<char*>(std::malloc(kMiB)) = 1;
  require(resident() < 64 * kMiB, "sparse blocks get small pages");
}

void vast_realloc() {
  void* block = filled(300 * kMiB, 3);
  require(is_ours(std::malloc(kMiB)), "a neighbour");
  require(all_are(std::realloc(block, 400 * kMiB), 300 * kMiB, 3), "it keeps its contents");
  require(status("VmHWM") << 10 < 330 * kMiB, "it is never resident twice");
}

void deepbind() {
  void* library = dlopen("./libdeepbound.so", RTLD_NOW | RTLD_DEEPBIND);
  const auto deep_malloc = reinterpret_cast<void* (*)(size_t)>(dlsym(library, "deep_malloc"));
  const auto deep_free = reinterpret_cast<void (*)(void*)>(dlsym(library, "deep_free"));
  const auto deep_realloc =
      reinterpret_cast<void* (*)(void*, size_t)>(dlsym(library, "deep_realloc"));
  require(!is_ours(deep_malloc(kMiB)), "the library bypasses the heap");
  char* first = filled(3 * kMiB);
  deep_free(first);
  for (size_t round = 0; round < 300; ++round) {
    const size_t size = (round % 7 + 1) * 300'000;
    const size_t other = (round % 11 + 1) * 200'000;
    char* neighbour = filled(size, 9);
    void* block = deep_realloc(filled(size, 4), other);
    require(all_are(block, std::min(size, other), 4), "glibc resizes our block");
    (round % 2 == 0 ? std::free : deep_free)(block);
    deep_free(memalign(size_t{64} << round % 12, size));
    std::free(deep_malloc(size));
    require(all_are(neighbour, size, 9), "its neighbour is unharmed");
    std::free(neighbour);
  }
  require(resident() < 100 * kMiB, "what glibc freed is gone");
  const auto comes_early = [&] {
    constexpr size_t kShard = size_t{512} << 30;
    char* block = filled(20 * kMiB);
    const size_t offset = static_cast<size_t>(block - first) % kShard;
    std::free(block);
    return offset < 200 * kMiB;
  };
  eventually(comes_early, "the addresses are used again");
}

void address_limit() {
  const rlimit limit{(status("VmSize") << 10) + 400 * kMiB, RLIM_INFINITY};
  setrlimit(RLIMIT_AS, &limit);
  for (int round = 0; round < 5; ++round) {
    char* block = filled(300 * kMiB);
    require(is_ours(block) && std::malloc(300 * kMiB) == nullptr, "the limit holds");
    usleep(150'000);
    std::free(block);
    void* mapping = mmap(nullptr, 300 * kMiB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(munmap(mapping, 300 * kMiB) == 0, "the cache takes no room from the job");
  }
}

void locked_pages() {
  char* block = filled(kMiB);
  const char* neighbour = filled(kMiB / 4, 2);
  mlock(block, kMiB);
  std::free(block);
  malloc_trim(0);
  require(all_are(std::calloc(kMiB, 1), kMiB, 0) && *neighbour == 2, "locked pages are cleared");
}

void one_thread() {
  for (int round = 0; round < 5; ++round) {
    start_janitor();
    // Without other threads this does nothing, and with them it is refused.
    require(unshare(CLONE_THREAD) == 0 || errno == EPERM, "unshare");
    start_janitor();
    setns(-1, 0);
    require(errno != 0 && status("Threads") == 1, "setns");
  }
}

void descriptors() {
  int ends[2];
  require(pipe(ends) == 0, "pipe");
  start_janitor();
  close(ends[1]);
  require(read(ends[0], ends, 1) == 0, "the scavenger keeps no descriptor of the job's");
  if (std::getenv(memwhy::protocol::kHeapVariable) != std::string("steady")) return;
  const auto has_own_table = [](const std::filesystem::path& task) {
    std::string name;
    std::ifstream(task / "comm") >> name;
    return name == "memwhy-gauge" && std::filesystem::is_empty(task / "fd");
  };
  const auto tasks = [] { return std::filesystem::directory_iterator("/proc/self/task"); };
  eventually([&] { return std::ranges::any_of(tasks(), has_own_table); }, "the gauge has a table");
}

void fork_shares_no_cache() {
  start_janitor();
  char* kept = filled(100 * kMiB, 6);
  std::free(filled(200 * kMiB));
  const int pid = fork();
  require(resident() < 120 * kMiB, "the cache is gone");
  if (pid == 0) {
    require(all_are(kept, 100 * kMiB, 6), "the child inherits blocks");
    std::free(kept);
    start_janitor();
    _exit(0);
  }
  int result = 1;
  require(waitpid(pid, &result, 0) == pid && result == 0, "the child has a scavenger of its own");
}

void main_thread_ends() {
  start_janitor();
  std::thread([] { usleep(200'000), std::free(filled(24 * kMiB)), std::puts("ok"); }).detach();
  pthread_exit(nullptr);
}

void signal_handlers() {
  start_janitor();
  static std::atomic<int> handled;
  std::signal(SIGALRM, [](int) { std::free(filled(100'000)), ++handled; });
  const itimerval often{{0, 200}, {0, 200}};
  setitimer(ITIMER_REAL, &often, nullptr);
  while (handled < 2000) std::free(std::malloc(3 * kMiB));
  std::signal(SIGALRM, SIG_IGN);
}

// Each thread has an arena, in which a survivor now and then pins all the rest.
void small_blocks() {
  std::vector<std::thread> threads;
  for (const size_t size : {48, 48, 700, 20'000}) {
    threads.emplace_back([size] {
      std::vector<char*> blocks(64 * kMiB / size);
      for (char*& block : blocks) block = filled(size);
      for (size_t at = 0; at < blocks.size(); ++at) {
        if ((at + 1) % (4 * kMiB / size) != 0 || size == 48) std::free(blocks[at]);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  eventually([] { return resident() < 32 * kMiB; }, "the pages between survivors go back");
}

void double_free() {
  char* volatile block = filled(kMiB);
  std::free(block);
  std::free(block);
}

}  // namespace

int main(int /*count*/, char** arguments) {
  const std::map<std::string, void (*)()> hazards = {
      {"semantics", semantics},
      {"untouched", untouched},
      {"sparse", sparse},
      {"vast_realloc", vast_realloc},
      {"deepbind", deepbind},
      {"address_limit", address_limit},
      {"locked_pages", locked_pages},
      {"one_thread", one_thread},
      {"descriptors", descriptors},
      {"fork_shares_no_cache", fork_shares_no_cache},
      {"main_thread_ends", main_thread_ends},
      {"signal_handlers", signal_handlers},
      {"small_blocks", small_blocks},
      {"double_free", double_free},
  };
  hazards.at(arguments[1])();
  std::puts("ok");
}
