#include "injected/heap/scavenger_thread.h"

#include <linux/futex.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <new>

#include "common/protocol/heap.h"
#include "injected/heap/next.h"
#include "injected/heap/state.h"
#include "injected/interpose/modules.h"

namespace memwhy::heap {
namespace {

// Python counts the threads just after it has forked, and warns if there are two.
constexpr Seconds kDelayAfterResume = 0.25;
constexpr Seconds kDelayAfterFailure = 10;

// From Linux 5.9, and so not in older headers.
constexpr long kCloseRange = 436;
constexpr long kCloseRangeUnshare = 2;

enum GaugeRequest : uint8_t { kNothing, kReadPressure, kReadResident, kStop };

bool g_enabled;
Policy g_policy;
char g_room[64];  // A copy, as the job may change its environment.
interpose::Module g_loader;

// It outlasts its thread, so what it has learned survives a fork in the parent.
alignas(Scavenger) char g_scavenger[sizeof(Scavenger)];

long address(const void* pointer) { return reinterpret_cast<long>(pointer); }

int thread_id() { return static_cast<int>(kernel::call(SYS_gettid)); }

void wake(std::atomic<uint32_t>& word, uint32_t value) {
  word = value;
  kernel::call(SYS_futex, address(&word), FUTEX_WAKE_PRIVATE, INT_MAX);
}

uint32_t wait_while(const std::atomic<uint32_t>& word, uint32_t value) {
  while (word == value) kernel::call(SYS_futex, address(&word), FUTEX_WAIT_PRIVATE, value);
  return word;
}

// The gauge's files must never take one of the job's descriptors, so it has a thread with an empty
// table of its own. The scavenger cannot be that thread: when it frees pages it runs the handlers
// of libraries such as UCX, which use the job's descriptors.
void* run_gauge(void* /*unused*/) {
  g_process.gauge.id = thread_id();
  prctl(PR_SET_NAME, "memwhy-gauge");
  kernel::call(kCloseRange, 0, ~0U, kCloseRangeUnshare);
  PressureGauge gauge("", g_room);
  for (uint32_t request = 0; (request = wait_while(g_process.gauge_request, kNothing)) != kStop;) {
    g_process.reading =
        request == kReadPressure ? static_cast<int64_t>(gauge.read()) : gauge.read_resident();
    wake(g_process.gauge_request, kNothing);
  }
  return nullptr;
}

int64_t ask_gauge(GaugeRequest request) {
  wake(g_process.gauge_request, request);
  wait_while(g_process.gauge_request, request);
  return g_process.reading;
}

Pressure read_pressure() { return static_cast<Pressure>(ask_gauge(kReadPressure)); }

int64_t read_size_outside_heap() {
  return ask_gauge(kReadResident) - g_heap.live() - g_heap.cached();
}

void* run_scavenger(void* /*unused*/) {
  g_process.scavenger.id = thread_id();
  prctl(PR_SET_NAME, "memwhy-heap");
  if (!g_process.has_scavenger) {
    new (g_scavenger) Scavenger(g_heap, g_process.controls, g_policy, read_pressure,
                                g_next.malloc_trim, read_size_outside_heap);
  }
  g_process.has_scavenger = true;
  Scavenger& scavenger = *std::launder(reinterpret_cast<Scavenger*>(g_scavenger));
  Seconds next_round = 0;
  for (uint32_t calls = 0; (calls & kEnd) == 0; calls = g_process.calls.exchange(0)) {
    if ((calls & kClearAhead) != 0) scavenger.clear_ahead();
    if ((calls & kTrimIfGrown) != 0) scavenger.trim_if_grown();
    if (kernel::now() >= next_round) {
      scavenger.run_once();
      next_round = kernel::now() + Scavenger::kPause;
    }
    const timespec pause{0, static_cast<long>(std::max(0.0, next_round - kernel::now()) * 1e9)};
    kernel::call(SYS_futex, address(&g_process.calls), FUTEX_WAIT_PRIVATE, 0, address(&pause));
  }
  g_process.controls.caching = Caching::kOff;
  g_process.controls.clears_ahead = false;
  return nullptr;
}

// Blocks all signals and cancellation while it lives, and then restores errno. A thread that starts
// meanwhile inherits the mask, so the job's signals go to the job's own threads.
class BlockedSignals {
 public:
  BlockedSignals() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask_);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
  }
  ~BlockedSignals() {
    pthread_setcancelstate(cancel_state_, nullptr);
    pthread_sigmask(SIG_SETMASK, &mask_, nullptr);
    errno = errno_;
  }
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;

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

void stop_gauge() {
  wake(g_process.gauge_request, kStop);
  join(g_process.gauge);
  g_process.gauge_request = kNothing;
}

bool start_threads() {
  if (!start(g_process.gauge, run_gauge)) return false;
  if (start(g_process.scavenger, run_scavenger)) return true;
  stop_gauge();
  return false;
}

// The scavenger goes first, since it may be waiting for a reading.
void stop_threads() {
  call_scavenger(kEnd);
  join(g_process.scavenger);
  stop_gauge();
  g_process.running = false;
}

}  // namespace

void enable_scavenger(Policy policy) {
  g_loader = interpose::module_at(getauxval(AT_BASE));
  if (const char* room = std::getenv(protocol::kHeapRoomVariable))
    std::memcpy(g_room, room, strnlen(room, sizeof g_room - 1));
  g_policy = policy;
  g_enabled = true;
}

void start_scavenger(const void* caller) {
  if (!g_enabled || g_process.running || g_process.suspensions != 0 ||
      kernel::now() < g_process.not_before)
    return;
  // The loader allocates while the tables that a new thread needs are half built.
  if (g_loader.contains(reinterpret_cast<uintptr_t>(caller))) return;
  if (kernel::t_in_libc) return;  // Mapping a stack would enter the watcher again.
  const BlockedSignals blocked;
  if (g_process.changing.exchange(true)) return;
  if (!g_process.running && g_process.suspensions == 0) {
    g_process.running = start_threads();
    if (!g_process.running) g_process.not_before = kernel::now() + kDelayAfterFailure;
  }
  g_process.changing = false;
}

void call_scavenger(Call call) {
  if (g_process.running && (g_process.calls & call) == 0 &&
      (g_process.calls.fetch_or(call) & call) == 0) {
    kernel::call(SYS_futex, address(&g_process.calls), FUTEX_WAKE_PRIVATE, 1);
  }
}

void suspend_scavenger() {
  const BlockedSignals blocked;
  ++g_process.suspensions;
  while (g_process.changing.exchange(true)) kernel::sleep(50e-6);
  if (g_process.running) stop_threads();
  g_process.changing = false;
  g_heap.purge();
}

void resume_scavenger() {
  g_process.not_before = kernel::now() + kDelayAfterResume;
  if (g_process.suspensions > 0) --g_process.suspensions;  // A forked child has none.
}

}  // namespace memwhy::heap
