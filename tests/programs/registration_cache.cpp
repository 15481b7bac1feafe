// Keeps a registration cache, as MPI libraries do: it takes an address to have the same page until
// a watcher of libc's mapping calls says otherwise. A mark in each page shows whether that is true.
// The watcher is the interposer if that is preloaded, and else UCX. It prints "ok", or what went
// wrong.

#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucm/api/ucm.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <mutex>
#include <random>
#include <utility>
#include <vector>

#include "common/protocol/heap.h"

namespace {

constexpr size_t kMiB = 1 << 20;
constexpr size_t kPage = 4096;

struct Block {
  char* address = nullptr;
  size_t size = 0;
};

struct Cache {
  std::mutex mutex;
  std::map<char*, uint64_t> marks;  // By the address of the mark.
  uint64_t last_mark = 0;
  std::function<void(char* begin, char* end)> in_handler;
};
Cache& g_cache = *new Cache;  // The scavenger may still call the handler during exit.
bool g_is_ucx;
bool g_takes_hole;
char* g_stranger;
thread_local bool t_in_handler;

void require(bool condition, const char* what) {
  if (condition) return;
  std::puts(what);
  std::fflush(stdout);
  _exit(1);
}

bool is_ours(const void* block) {
  return memwhy::protocol::is_in_heap(reinterpret_cast<uintptr_t>(block));
}

char* page_of(char* address) { return address - reinterpret_cast<uintptr_t>(address) % kPage; }

void forget(void* address, size_t size) {
  if (!is_ours(address)) return;
  require(!std::exchange(t_in_handler, true), "the handler is not entered twice");
  const std::lock_guard lock(g_cache.mutex);
  auto* begin = static_cast<char*>(address);
  g_cache.marks.erase(g_cache.marks.lower_bound(begin), g_cache.marks.lower_bound(begin + size));
  if (g_cache.in_handler) g_cache.in_handler(begin, begin + size);
  errno = EPIPE;
  t_in_handler = false;
}

void set_in_handler(std::function<void(char*, char*)> action) {
  const std::lock_guard lock(g_cache.mutex);
  g_cache.in_handler = std::move(action);
}

// After a move, it maps a page in the hole just before the heap claims that.
void before_mmap(ucm_event_type_t /*type*/, ucm_event_t* event, void* /*unused*/) {
  if (event->mmap.prot != PROT_NONE || !is_ours(event->mmap.address) || !g_takes_hole) return;
  g_takes_hole = false;
  g_stranger =
      reinterpret_cast<char*>(syscall(SYS_mmap, event->mmap.address, kPage, PROT_READ | PROT_WRITE,
                                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0));
  *g_stranger = 7;
}

void watch() {
  if (void* handler = dlsym(RTLD_DEFAULT, "interposer_handler")) {
    *static_cast<decltype(&forget)*>(handler) = forget;
    return;
  }
  void* ucx = dlopen("libucs.so.0", RTLD_NOW);
  require(ucx != nullptr, "UCX is installed");
  g_is_ucx = true;
  const auto set_handler =
      reinterpret_cast<decltype(&ucm_set_event_handler)>(dlsym(ucx, "ucm_set_event_handler"));
  const auto handler = [](ucm_event_type_t, ucm_event_t* event, void*) {
    forget(event->vm_unmapped.address, event->vm_unmapped.size);
  };
  require(set_handler(UCM_EVENT_VM_UNMAPPED, 0, handler, nullptr) == UCS_OK &&
              set_handler(UCM_EVENT_MMAP, -1, before_mmap, nullptr) == UCS_OK,
          "UCX hooks libc");
  malloc_trim(0);  // UCX has tried malloc out.
}

// Marks lie in the middle of pages, where the heap puts no header.
template <typename Visit>
void each_mark(Block block, Visit visit) {
  for (char* at = page_of(block.address) + kPage / 2; at + 8 <= block.address + block.size;
       at += kPage) {
    if (at >= block.address) visit(at, *reinterpret_cast<uint64_t*>(at));
  }
}

// It reads freed pages too. The lock keeps the scavenger from unmapping them meanwhile.
void check(const char* what) {
  const std::lock_guard lock(g_cache.mutex);
  for (const auto& [at, mark] : g_cache.marks) {
    unsigned char flag = 0;
    require(mincore(page_of(at), kPage, &flag) == 0 && *reinterpret_cast<uint64_t*>(at) == mark,
            what);
  }
}

Block allocated(size_t size) {
  const Block block{static_cast<char*>(std::malloc(size)), size};
  check("an allocation is announced");
  return block;
}

Block registered(Block block) {
  if (!is_ours(block.address)) return block;
  const std::lock_guard lock(g_cache.mutex);
  each_mark(block,
            [](char* at, uint64_t& mark) { g_cache.marks[at] = mark = ++g_cache.last_mark; });
  return block;
}

bool is_registered(Block block) {
  const std::lock_guard lock(g_cache.mutex);
  bool all = true;
  each_mark(block, [&](char* at, uint64_t) { all &= g_cache.marks.contains(at); });
  return all;
}

void release(Block block) {
  errno = EDOM;
  std::free(block.address);
  require(errno == EDOM, "free keeps errno");
  check("a free is announced");
}

void trim() {
  malloc_trim(0);
  check("a trim is announced");
}

// The sizes are too small to start the scavenger, and small enough that both policies cache them.
void move() {
  const Block first = registered(allocated(4 * kMiB));
  const Block fence = registered(allocated(kMiB));
  release(first);
  const Block larger = allocated(8 * kMiB);
  bool has_moved = false;
  each_mark(larger, [&](char*, uint64_t mark) { has_moved |= mark != 0; });
  require(has_moved && larger.address > fence.address, "cached pages move");
  require(is_registered(fence), "a neighbour stays registered");
  release(registered(larger));
  release(fence);
  trim();
}

void move_and_lose_the_hole() {
  if (!g_is_ucx) return;
  const Block first = registered(allocated(4 * kMiB));
  const Block fence = allocated(kMiB);
  release(first);
  g_takes_hole = true;
  const Block larger = allocated(8 * kMiB);
  require(g_stranger != nullptr && *g_stranger == 7, "a mapping in the hole is unharmed");
  munmap(g_stranger, kPage);
  release(larger);
  release(fence);
  trim();
}

void handler_that_allocates() {
  std::vector<Block> doomed(8);
  for (Block& block : doomed) block = registered(allocated(kMiB));
  set_in_handler([&](char*, char*) {
    std::free(std::malloc(3 * kMiB));
    for (const Block& block : std::exchange(doomed, {})) std::free(block.address);
    malloc_trim(0);
  });
  release(registered(allocated(3 * kMiB)));
  trim();
  set_in_handler({});
  require(doomed.empty(), "the handler has run");
  trim();
}

void handler_in_a_cancelled_thread() {
  release(registered(allocated(3 * kMiB)));
  set_in_handler([](char*, char*) { pthread_testcancel(); });
  const auto work = [](void*) -> void* {
    pthread_cancel(pthread_self());
    malloc_trim(0);
    return nullptr;
  };
  pthread_t thread{};
  void* result = nullptr;
  pthread_create(&thread, nullptr, work, nullptr);
  require(pthread_join(thread, &result) == 0 && result == nullptr, "the heap is not cancelled");
  set_in_handler({});
}

// UCX's handler wakes its own thread through a pipe.
void scavenger() {
  int ends[2];
  require(pipe2(ends, O_NONBLOCK) == 0, "pipe");
  const Block large = registered(allocated(24 * kMiB));
  const Block kept[] = {registered(allocated(100'000)), registered(allocated(100'000)),
                        registered(allocated(100'000))};
  const Block freed = kept[1];
  set_in_handler([&](char* begin, char* end) {
    if (gettid() != getpid() && begin <= freed.address && freed.address < end)
      require(write(ends[1], "", 1) == 1, "the scavenger has the job's descriptors");
  });
  release(freed);
  pollfd readable{ends[0], POLLIN, 0};
  require(poll(&readable, 1, 60'000) == 1, "the scavenger frees the cache");
  set_in_handler({});
  check("the scavenger's work is announced");
  require(is_registered(large) && is_registered(kept[0]) && is_registered(kept[2]),
          "live blocks stay registered");
  for (const Block& block : {large, kept[0], kept[2]}) release(block);
}

void churn() {
  std::mt19937 random(1);
  std::vector<Block> blocks(8);
  for (int round = 0; round < 120; ++round) {
    Block& block = blocks[random() % blocks.size()];
    const size_t size =
        (size_t{70'000} << random() % (round % 20 == 0 ? 10 : 7)) + random() % 4096 * 256;
    if (round % 3 == 0) {
      block = {static_cast<char*>(std::realloc(block.address, size)), size};
    } else {
      release(block);
      block = allocated(size);
    }
    registered(block);
    check("a resize is announced");
  }
  for (const Block& block : blocks) release(block);
}

void vast_blocks() {
  release(registered(allocated(33 * kMiB)));
  const Block table = registered({static_cast<char*>(std::calloc(33, kMiB)), 33 * kMiB});
  const Block fence = allocated(40 * kMiB);
  std::free(std::realloc(table.address, 200 * kMiB));
  check("handing a block to glibc is announced");
  release(fence);
}

void fork_once() {
  const Block kept = registered(allocated(kMiB));
  release(registered(allocated(3 * kMiB)));
  const int pid = fork();
  check("a fork is announced");
  if (pid == 0) _exit(0);
  int status = 1;
  require(waitpid(pid, &status, 0) == pid && status == 0, "the child ends");
  release(kept);
}

}  // namespace

int main() {
  watch();
  move();
  move_and_lose_the_hole();
  handler_that_allocates();
  handler_in_a_cancelled_thread();
  scavenger();
  churn();
  vast_blocks();
  fork_once();
  std::puts("ok");
}
