#include "heap/janitor_thread.h"

#include <dlfcn.h>
#include <linux/close_range.h>
#include <linux/futex.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <csignal>
#include <new>

#include "heap/next.h"
#include "heap/state.h"

namespace memwhy::heap {
namespace {

// Python counts the threads just after it has forked, and warns if there are two.
constexpr Seconds kQuietAfterHold = 0.25;
constexpr Seconds kQuietAfterFailure = 10;

enum GaugeRequest : uint8_t { kNothing, kRead, kStop };

bool g_enabled;
Policy g_policy;
dl_find_object g_loader;

// It outlasts its thread, so what it has learned survives a fork in the parent.
alignas(Janitor) char g_janitor[sizeof(Janitor)];

long address(const void* pointer) { return reinterpret_cast<long>(pointer); }

void wake(std::atomic<uint32_t>& word, uint32_t value) {
  word = value;
  kernel::call(SYS_futex, address(&word), FUTEX_WAKE_PRIVATE, INT_MAX);
}

uint32_t wait_while(const std::atomic<uint32_t>& word, uint32_t value) {
  while (word == value) kernel::call(SYS_futex, address(&word), FUTEX_WAIT_PRIVATE, value);
  return word;
}

// The gauge's files must never take one of the job's descriptors, so it has a thread with an empty
// table of its own. The janitor cannot be that thread: when it frees pages it runs the handlers of
// libraries such as UCX, which use the job's descriptors.
void* run_gauge(void* /*unused*/) {
  g_image.gauge.id = gettid();
  prctl(PR_SET_NAME, "memwhy-gauge");
  kernel::call(SYS_close_range, 0, ~0U, CLOSE_RANGE_UNSHARE);
  PressureGauge gauge;
  while (wait_while(g_image.gauge_request, kNothing) == kRead) {
    g_image.pressure = gauge.read();
    wake(g_image.gauge_request, kNothing);
  }
  return nullptr;
}

Pressure read_pressure() {
  wake(g_image.gauge_request, kRead);
  wait_while(g_image.gauge_request, kRead);
  return g_image.pressure;
}

void* run_janitor(void* /*unused*/) {
  g_image.janitor.id = gettid();
  prctl(PR_SET_NAME, "memwhy-heap");
  if (!g_image.has_janitor)
    new (g_janitor) Janitor(g_heap, g_image.controls, g_policy, read_pressure, g_next.malloc_trim);
  g_image.has_janitor = true;
  while (g_image.stopping == 0) {
    std::launder(reinterpret_cast<Janitor*>(g_janitor))->do_round();
    const timespec pause{0, static_cast<long>(Janitor::kPause * 1e9)};
    kernel::call(SYS_futex, address(&g_image.stopping), FUTEX_WAIT_PRIVATE, 0, address(&pause));
  }
  g_image.controls.caching = Caching::kOff;
  return nullptr;
}

// Also keeps errno, and puts off cancellation. The new thread inherits the mask, so the job's
// signals go to the job's threads.
class Undisturbed {
 public:
  Undisturbed() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask_);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
  }
  ~Undisturbed() {
    pthread_setcancelstate(cancel_state_, nullptr);
    pthread_sigmask(SIG_SETMASK, &mask_, nullptr);
    errno = errno_;
  }
  Undisturbed(const Undisturbed&) = delete;
  Undisturbed& operator=(const Undisturbed&) = delete;

 private:
  int errno_ = errno;
  int cancel_state_ = 0;
  sigset_t mask_{};
};

bool start(Thread& thread, void* (*run)(void*)) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 2 * kMiB);  // The default is behind a lock of libc's.
  const bool has_started = pthread_create(&thread.handle, &attributes, run, nullptr) == 0;
  pthread_attr_destroy(&attributes);
  return has_started;
}

void join(const Thread& thread) {
  pthread_join(thread.handle, nullptr);
  // The kernel wakes a joiner a little before it stops counting the thread. Under a debugger it
  // may count it for longer than we should wait.
  const Seconds deadline = kernel::now() + 1;
  while (kernel::call(SYS_tgkill, getpid(), thread.id, 0) == 0 && kernel::now() < deadline)
    kernel::sleep(20e-6);
  sigset_t pending;
  sigpending(&pending);  // It takes the lock under which the thread is being removed.
}

bool needs_gauge() { return g_policy == Policy::kSteady; }

void stop_gauge() {
  if (!needs_gauge()) return;
  wake(g_image.gauge_request, kStop);
  join(g_image.gauge);
  g_image.gauge_request = kNothing;
}

bool start_threads() {
  if (needs_gauge() && !start(g_image.gauge, run_gauge)) return false;
  if (start(g_image.janitor, run_janitor)) return true;
  stop_gauge();
  return false;
}

// The janitor goes first, since it may be waiting for a reading.
void stop_threads() {
  wake(g_image.stopping, 1);
  join(g_image.janitor);
  stop_gauge();
  g_image.stopping = 0;
  g_image.running = false;
}

}  // namespace

void enable_janitor(Policy policy) {
  _dl_find_object(reinterpret_cast<void*>(getauxval(AT_BASE)), &g_loader);
  g_policy = policy;
  g_enabled = true;
}

void start_janitor(const void* caller) {
  if (!g_enabled || g_image.running || g_image.holds != 0 || kernel::now() < g_image.not_before)
    return;
  // The loader allocates while the tables that a new thread needs are half built.
  if (g_loader.dlfo_map_start <= caller && caller < g_loader.dlfo_map_end) return;
  if (kernel::t_in_libc) return;  // Mapping a stack would enter the watcher again.
  const Undisturbed undisturbed;
  if (g_image.changing.exchange(true)) return;
  if (!g_image.running && g_image.holds == 0) {
    g_image.running = start_threads();
    if (!g_image.running) g_image.not_before = kernel::now() + kQuietAfterFailure;
  }
  g_image.changing = false;
}

void hold_janitor() {
  const Undisturbed undisturbed;
  ++g_image.holds;
  while (g_image.changing.exchange(true)) kernel::sleep(50e-6);
  if (g_image.running) stop_threads();
  g_image.changing = false;
  g_heap.purge();
}

void release_janitor() {
  g_image.not_before = kernel::now() + kQuietAfterHold;
  if (g_image.holds > 0) --g_image.holds;  // A forked child has none.
}

}  // namespace memwhy::heap
