#include "probe/search_thread.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <csignal>
#include <cstdio>

#include "probe/state.h"

namespace memwhy::probe {
namespace {

void pause_briefly() {
  const timespec millisecond{0, 1'000'000};
  syscall(SYS_nanosleep, &millisecond, nullptr);
}

void* load_agent(const char* path) {
  for (g_image.loading_agent = true; g_image.forks_under_way != 0; g_image.loading_agent = true) {
    g_image.loading_agent = false;
    pause_briefly();
  }
  void* agent = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  g_image.loading_agent = false;
  return agent;
}

void* run_agent(void* argument) {
  auto& tables = *static_cast<protocol::Tables*>(argument);
  protocol::SearchResult& result = tables.search;
  result.outcome = protocol::SearchOutcome::kFailed;
  result.target_count = result.step_count = 0;
  result.pause_ns = result.objects_visited = 0;

  char path[PATH_MAX];
  std::snprintf(path, sizeof path, "%.*s%s", static_cast<int>(g_program.folder.size()),
                g_program.folder.data(), protocol::kAgentLibrary);
  void* agent = load_agent(path);
  if (void* entry = agent != nullptr ? dlsym(agent, protocol::kAgentEntry) : nullptr) {
    reinterpret_cast<void (*)(protocol::Tables&, const cpython::Interpreter&)>(entry)(
        tables, g_program.python);
  }
  result.serial.store(g_image.search_serial, std::memory_order_release);
  return nullptr;
}

// These may hold locks that pthread_create needs. libc's one is for the default stack size.
bool may_hold_locks(uintptr_t caller) {
  return g_program.loader.contains(caller) ||
         (g_program.allocator.contains(caller) && !g_program.libc.contains(caller));
}

}  // namespace

void hold_off_loading() {
  const InProbe in_probe;
  ++g_image.forks_under_way;
  // Not for ever: the thread that forks may hold the loader's lock itself.
  for (int waited_ms = 0; g_image.loading_agent && waited_ms < 200; ++waited_ms) pause_briefly();
}

void allow_loading() { --g_image.forks_under_way; }

void follow_search_request(protocol::Tables& tables, const void* caller) {
  const uint32_t wanted = tables.control.search.serial.load(std::memory_order_acquire);
  if (wanted == g_image.search_serial || may_hold_locks(reinterpret_cast<uintptr_t>(caller)) ||
      !g_program.python.is_running() || g_image.search_serial.exchange(wanted) == wanted) {
    return;
  }
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_attr_setstacksize(&attributes, 8 << 20);
  sigset_t all;  // The job's signals must go to the job's threads.
  sigfillset(&all);
  pthread_t thread{};
  if (pthread_attr_setsigmask_np(&attributes, &all) != 0 ||
      pthread_create(&thread, &attributes, run_agent, &tables) != 0) {
    g_image.search_serial = wanted - 1;  // The next sample tries again.
  }
  pthread_attr_destroy(&attributes);
}

}  // namespace memwhy::probe
