// Uses the allocator in the ways that a careless hook would break. It prints "ok", or aborts.

#include <dlfcn.h>
#include <malloc.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <thread>
#include <vector>

namespace {

constexpr size_t kSampled = 1 << 20;
volatile size_t g_too_large = SIZE_MAX / 2;
void* volatile g_block;

void require(bool condition, const char* what) {
  if (condition) return;
  std::puts(what);
  std::fflush(stdout);
  std::abort();
}

void churn() {
  for (const size_t size : {size_t{24}, size_t{5000}, kSampled}) {
    void* block = std::realloc(std::calloc(size, 1), 2 * size);
    require(block != nullptr && static_cast<char*>(block)[size - 1] == 0, "realloc keeps contents");
    std::free(block);
  }
}

void failures() {
  errno = 0;
  require(std::malloc(g_too_large) == nullptr && errno == ENOMEM, "malloc fails");
  require(std::calloc(g_too_large, 4) == nullptr, "calloc checks overflow");
  void* block = nullptr;
  require(posix_memalign(&block, 3, kSampled) == EINVAL, "posix_memalign checks alignment");
  void* volatile kept = std::malloc(kSampled);
  require(std::realloc(kept, g_too_large) == nullptr, "realloc fails");
  errno = EDOM;
  std::free(kept);
  std::free(std::malloc(kSampled));
  require(errno == EDOM, "a sample keeps errno");
  require(new (std::nothrow) char[g_too_large] == nullptr, "nothrow new fails");
  try {
    g_block = new char[g_too_large];
    require(false, "new throws");
  } catch (const std::bad_alloc&) {
    return;
  }
}

void forks_among_threads() {
  std::atomic<bool> stop = false;
  std::vector<std::thread> threads(3);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      thread_local const std::vector<char> freed_at_thread_exit(kSampled);
      while (!stop) churn();
    });
  }
  for (int round = 0; round < 50; ++round) {
    const int pid = fork();
    if (pid == 0) {
      churn();
      _exit(0);
    }
    int status = 1;
    require(waitpid(pid, &status, 0) == pid && status == 0, "a forked child allocates");
  }
  stop = true;
  for (std::thread& thread : threads) thread.join();
}

void fork_without_handlers() {
  void* inherited = std::malloc(kSampled);
  const auto pid = static_cast<int>(syscall(SYS_fork));
  std::free(inherited);
  churn();
  if (pid == 0) _exit(0);
  int status = 1;
  require(waitpid(pid, &status, 0) == pid && status == 0, "a raw child allocates");
}

void libraries_come_and_go() {
  require(dlerror() == nullptr, "no error is left over");
  for (int round = 0; round < 50; ++round) {
    void* library = dlopen("libz.so.1", RTLD_NOW);
    churn();
    require(library != nullptr && dlclose(library) == 0, "dlclose");
  }
}

[[gnu::noinline]] int recurse(int depth) {
  if (depth == 0) churn();
  const volatile int below = depth == 0 ? 0 : recurse(depth - 1);
  return below + 1;
}

}  // namespace

int main() {
  libraries_come_and_go();
  failures();
  fork_without_handlers();
  forks_among_threads();
  recurse(5000);
  std::signal(SIGUSR1, [](int) { churn(); });
  std::raise(SIGUSR1);
  std::atexit(churn);
  std::puts("ok");
}
