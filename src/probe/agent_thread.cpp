#include "probe/agent_thread.h"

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

struct Path {
  explicit Path(const char* file) {
    std::snprintf(text, sizeof text, "%.*s%s", static_cast<int>(g_program.folder.size()),
                  g_program.folder.data(), file);
  }
  char text[PATH_MAX];
};

template <typename Function>
Function* agents(const char* entry) {
  return reinterpret_cast<Function*>(agents_entry(entry));
}

void* run_search(void* argument) {
  auto& tables = *static_cast<protocol::Tables*>(argument);
  protocol::SearchResult& result = tables.search;
  result.outcome = protocol::SearchOutcome::kFailed;
  result.target_count = result.step_count = 0;
  result.pause_ns = result.objects_visited = 0;
  if (auto* search =
          agents<void(protocol::Tables&, const cpython::Interpreter&)>(protocol::kAgentEntry))
    search(tables, g_program.python);
  result.serial.store(g_image.search_serial, std::memory_order_release);
  return nullptr;
}

void* run_adapters(void* /*unused*/) {
  if (auto* adapt = agents<void(const char*, const cpython::Interpreter&)>(protocol::kAdaptEntry))
    adapt(Path(protocol::kAdaptersFile).text, g_program.python);
  return nullptr;
}

// These may hold locks that pthread_create needs. libc's one is for the default stack size.
bool may_hold_locks(uintptr_t caller) {
  return g_program.loader.contains(caller) ||
         (g_program.allocator.contains(caller) && !g_program.libc.contains(caller));
}

// Starts `task` once for each new value of `wanted`.
void follow(uint32_t wanted, std::atomic<uint32_t>& done, void* (*task)(void*),
            protocol::Tables& tables, const void* caller) {
  if (wanted == done || may_hold_locks(reinterpret_cast<uintptr_t>(caller)) ||
      !g_program.python.is_running() || done.exchange(wanted) == wanted) {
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
      pthread_create(&thread, &attributes, task, &tables) != 0) {
    done = wanted - 1;  // The next call tries again.
  }
  pthread_attr_destroy(&attributes);
}

}  // namespace

void* agents_entry(const char* entry) {
  for (++g_image.loading_agent; g_image.forks_under_way != 0; ++g_image.loading_agent) {
    --g_image.loading_agent;
    pause_briefly();
  }
  void* agent = dlopen(Path(protocol::kAgentLibrary).text, RTLD_NOW | RTLD_LOCAL);
  --g_image.loading_agent;
  return agent != nullptr ? dlsym(agent, entry) : nullptr;
}

void hold_off_loading() {
  const InProbe in_probe;
  ++g_image.forks_under_way;
  // Not for ever: the thread that forks may hold the loader's lock itself.
  for (int waited_ms = 0; g_image.loading_agent != 0 && waited_ms < 200; ++waited_ms)
    pause_briefly();
}

void allow_loading() { --g_image.forks_under_way; }

void follow_requests(protocol::Tables& tables, const void* caller) {
  follow(tables.control.search.serial, g_image.search_serial, run_search, tables, caller);
  follow(tables.control.frameworks, g_image.frameworks_adapted, run_adapters, tables, caller);
}

}  // namespace memwhy::probe
