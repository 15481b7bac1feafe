#include "injected/dotnet/native_calls.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <limits>

#include "injected/interpose/next_function.h"

namespace memwhy::dotnet {
namespace {

// How long the collector waits for a moment without native calls, while it holds nobody.
constexpr double kLongestWait = 10;
// A held thread goes on by itself after this, in case it has a lock that the collector needs.
constexpr double kLongestHold = 5;
// A thread may read a handle, be stopped by the collection, and use the handle a few calls later,
// as in `add(a.Handle, MakeScalar(1).Handle)`. It is past that after so many calls.
constexpr uint64_t kCallsNeeded = 8;
// Or after so many looks, a millisecond apart, that find it outside any call. On a busy machine it
// can wait for one of the runtime's locks for a tenth of a second, with its handle in hand.
constexpr uint64_t kLooksNeeded = 250;
// Or when it has slept for this long in any call but the first, which may never return.
constexpr double kLongestSleepInCall = 2;

enum class Place : uint8_t { kManaged, kNative, kHeld };

// These are never freed. A new thread takes over the record of one that has ended.
struct Thread {
  Thread* next;
  std::atomic<pid_t> id;
  std::atomic<clockid_t> clock;
  std::atomic<Place> place;
  std::atomic<bool> must_wait;
  std::atomic<uint64_t> calls_ended;

  // Since the last collection. Only the collector's thread uses these.
  uint64_t calls_before;
  uint64_t looks;
  double work;
  double last_awake;
};

// It stops the finalizers' thread at its next native call.
enum class Gate : uint8_t { kOpen, kShut, kReached };

enum class Role : uint8_t { kUnknown, kJob, kFinalizer, kCollector };

std::atomic<Thread*> g_threads;
std::atomic<bool> g_is_tracking;
std::atomic<bool> g_all_must_wait;
std::atomic<Gate> g_gate;

thread_local Role t_role;
thread_local Thread* t_thread;
thread_local int t_depth;  // Native code may call back into .NET, which calls native code again.

// Negative for the clock of a thread that has ended.
double time_on(clockid_t clock) {
  timespec time{};
  if (clock_gettime(clock, &time) != 0) return -1;
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

double now() { return time_on(CLOCK_MONOTONIC); }

// False if the time ran out first.
template <typename Condition>
bool wait_until(double deadline, Condition is_met) {
  for (long nap_ns = 20'000; !is_met(); nap_ns = std::min(nap_ns + nap_ns / 4, 1'000'000L)) {
    if (now() >= deadline) return false;
    const timespec nap{0, nap_ns};
    nanosleep(&nap, nullptr);
  }
  return true;
}

template <typename Action>
void for_each_thread(Action action) {
  for (Thread* thread = g_threads; thread != nullptr; thread = thread->next) action(*thread);
}

bool has_ended(const Thread& thread) { return time_on(thread.clock) < 0; }

bool is_any(Place place) {
  bool found = false;
  for_each_thread([&](Thread& thread) { found |= thread.place == place && !has_ended(thread); });
  return found;
}

bool is_asleep(const Thread& thread) {
  char text[128] = {};
  std::snprintf(text, sizeof text, "/proc/self/task/%d/stat", thread.id.load());
  const int file = open(text, O_RDONLY | O_CLOEXEC);
  const ssize_t size = read(file, text, sizeof text - 1);
  close(file);
  if (size <= 0) return true;
  text[size] = '\0';
  const char* name_end = std::strrchr(text, ')');
  return name_end != nullptr && name_end[2] == 'S';
}

// A thread that runs on to its next call may make a wrapper on the way. That would be newer than
// the decoys, and so be finalized before they reach the gate. Its run is counted in its own
// processor time, as it may have to wait for a core.
void let_running_threads_arrive() {
  constexpr double kLongestRun = 0.05;
  constexpr double kLongestWaitForCore = 1;
  for_each_thread([](Thread& thread) { thread.work = time_on(thread.clock); });
  wait_until(now() + kLongestWaitForCore, [] {
    bool is_any_running = false;
    for_each_thread([&](Thread& thread) {
      is_any_running |= thread.place == Place::kManaged && !has_ended(thread) &&
                        time_on(thread.clock) - thread.work < kLongestRun && !is_asleep(thread);
    });
    return !is_any_running;
  });
}

Thread* claim_record() {
  clockid_t clock = 0;
  pthread_getcpuclockid(pthread_self(), &clock);
  const auto id = static_cast<pid_t>(syscall(SYS_gettid));
  for (Thread* thread = g_threads; thread != nullptr; thread = thread->next) {
    clockid_t former = thread->clock;
    if (time_on(former) >= 0 || !thread->clock.compare_exchange_strong(former, clock)) continue;
    thread->id = id;
    return thread;
  }
  auto* thread = static_cast<Thread*>(std::calloc(1, sizeof(Thread)));
  if (thread == nullptr) return nullptr;
  thread->id = id;
  thread->clock = clock;
  thread->next = g_threads;
  while (!g_threads.compare_exchange_weak(thread->next, thread)) {
  }
  return thread;
}

[[gnu::noinline]] void meet_thread() {
  const int saved_errno = errno;
  char name[16] = {};
  prctl(PR_GET_NAME, name);
  t_role = std::strcmp(name, ".NET Finalizer") == 0 ? Role::kFinalizer : Role::kJob;
  if (t_role == Role::kJob) t_thread = claim_record();
  if (t_role == Role::kJob && t_thread == nullptr) g_is_tracking = false;
  errno = saved_errno;
}

// The thread writes its place before it reads the flags, and the collector does the reverse, so
// one of them always sees the other.
void move_to(Thread& thread, Place place) {
  const auto may_go = [&] { return !g_all_must_wait && !thread.must_wait; };
  for (thread.place = place; !may_go();) {
    const int saved_errno = errno;
    thread.place = Place::kHeld;
    const bool is_released = wait_until(now() + kLongestHold, may_go);
    thread.place = place;
    errno = saved_errno;
    if (!is_released) return;
  }
}

void wait_at_gate() {
  const int saved_errno = errno;
  wait_until(std::numeric_limits<double>::max(), [] {
    Gate gate = Gate::kShut;
    return !g_gate.compare_exchange_strong(gate, Gate::kReached) && gate == Gate::kOpen;
  });
  errno = saved_errno;
}

bool has_moved_on(Thread& thread) {
  const uint64_t calls = thread.calls_ended - thread.calls_before;
  if (calls >= kCallsNeeded || thread.looks >= kLooksNeeded) return true;
  const double work = time_on(thread.clock);
  if (work < 0) return true;
  const bool has_run = work != thread.work;
  const Place place = thread.place;
  thread.work = work;
  // A thread that only waits for a core has made no progress.
  if (place == Place::kManaged && (has_run || is_asleep(thread))) ++thread.looks;
  if (place != Place::kNative || !is_asleep(thread)) thread.last_awake = now();
  if (calls > 0 && now() - thread.last_awake > kLongestSleepInCall) thread.looks = kLooksNeeded;
  return false;
}

}  // namespace

void begin_tracking() { g_is_tracking = true; }

void enter_call() {
  if (t_depth++ > 0) return;
  if (t_role == Role::kUnknown) meet_thread();
  if (t_thread != nullptr) move_to(*t_thread, Place::kNative);
  if (t_role == Role::kFinalizer && g_gate != Gate::kOpen) wait_at_gate();
}

void leave_call() {
  if (--t_depth > 0 || t_thread == nullptr) return;
  move_to(*t_thread, Place::kManaged);
  ++t_thread->calls_ended;
}

// The rest is for the collector's thread. NativeCalls.cs describes each.

MEMWHY_HOOK int memwhy_calls_are_tracked() {
  // This very call gave it a record as one of the job's. It must not wait for itself.
  constexpr clockid_t kNoClock = std::numeric_limits<clockid_t>::max();
  if (t_thread != nullptr) {
    t_thread->place = Place::kManaged;
    t_thread->clock = kNoClock;
  }
  t_role = Role::kCollector;
  t_thread = nullptr;
  return g_is_tracking ? 1 : 0;
}

// Holding every thread at once would stall a busy one for as long as the longest call takes. So
// the others are held only once a long call has returned, and for a time that doubles.
MEMWHY_HOOK int memwhy_calls_pause(double longest_stall, double* stalled) {
  const auto none_runs = [] { return !is_any(Place::kNative); };
  const double deadline = now() + kLongestWait;
  *stalled = 0;
  for (double patience = 0.01; *stalled < longest_stall; patience *= 2) {
    for_each_thread([](Thread& thread) { thread.must_wait = thread.place == Place::kNative; });
    g_all_must_wait = false;
    const auto one_has_returned = [] {
      bool has_returned = false;
      bool is_any_awaited = false;
      for_each_thread([&](Thread& thread) {
        is_any_awaited |= thread.must_wait;
        has_returned |= thread.must_wait && (thread.place != Place::kNative || has_ended(thread));
      });
      return has_returned || !is_any_awaited;
    };
    if (!wait_until(deadline, one_has_returned)) return 0;
    const double start = now();
    g_all_must_wait = true;
    const bool is_paused = wait_until(start + std::min(patience, longest_stall), none_runs);
    if (is_paused) let_running_threads_arrive();
    *stalled += now() - start;
    if (is_paused) return 1;
  }
  return 0;
}

MEMWHY_HOOK void memwhy_calls_resume() {
  for_each_thread([](Thread& thread) {
    // One that has made no call since the last collection is hardly about to.
    const bool is_idle =
        thread.calls_before == thread.calls_ended && thread.place == Place::kManaged;
    thread.calls_before = thread.calls_ended;
    thread.looks = is_idle ? kLooksNeeded - kCallsNeeded : 0;
    thread.work = time_on(thread.clock);
    thread.last_awake = now();
    thread.must_wait = false;
  });
  g_all_must_wait = false;
}

MEMWHY_HOOK int memwhy_calls_have_moved_on() {
  bool have_all = true;
  for_each_thread([&](Thread& thread) { have_all &= has_moved_on(thread); });
  return have_all ? 1 : 0;
}

MEMWHY_HOOK void memwhy_calls_set_gate(int is_shut) {
  g_gate = is_shut != 0 ? Gate::kShut : Gate::kOpen;
}

MEMWHY_HOOK int memwhy_calls_await_gate(double patience) {
  return wait_until(now() + patience, [] { return g_gate == Gate::kReached; }) ? 1 : 0;
}

MEMWHY_HOOK void memwhy_calls_nothing() {}

}  // namespace memwhy::dotnet
