#include "injected/probe/agent_thread.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "injected/probe/lifecycle.h"
#include "injected/probe/state.h"

namespace memwhy::probe {
namespace {

void pause_briefly() {
  const timespec millisecond{0, 1'000'000};
  syscall(SYS_nanosleep, &millisecond, nullptr);
}

void* run_search(void* argument) {
  auto& tables = *static_cast<protocol::Tables*>(argument);
  protocol::SearchResult& result = tables.search;
  result.outcome = protocol::SearchOutcome::kFailed;
  result.target_count = result.hop_count = 0;
  result.pause_ns = result.objects_visited = 0;
  using Search = void(protocol::Tables&, const cpython::Interpreter&);
  if (auto* search = reinterpret_cast<Search*>(agents_entry(protocol::kAgentEntry)))
    search(tables, g_program.python);
  result.serial.store(g_image.search_serial, std::memory_order_release);
  return nullptr;
}

}  // namespace

void start_search_if_wanted() {
  protocol::Tables* tables = current_tables();
  if (tables == nullptr || !g_program.python.is_running()) return;
  const uint32_t wanted = tables->control.search.serial;
  if (g_image.search_serial.exchange(wanted) == wanted) return;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_attr_setstacksize(&attributes, 8 << 20);
  sigset_t all;  // The job's signals must go to the job's threads.
  sigfillset(&all);
  pthread_t thread{};
  if (pthread_attr_setsigmask_np(&attributes, &all) != 0 ||
      pthread_create(&thread, &attributes, run_search, tables) != 0) {
    g_image.search_serial = wanted - 1;  // The next safe point tries again.
  }
  pthread_attr_destroy(&attributes);
}

void* agents_entry(const char* entry) {
  for (++g_image.loading_agent; g_image.forks_under_way != 0; ++g_image.loading_agent) {
    --g_image.loading_agent;
    pause_briefly();
  }
  void* agent = dlopen(InstalledPath(protocol::kAgentLibrary).text, RTLD_NOW | RTLD_LOCAL);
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

}  // namespace memwhy::probe
