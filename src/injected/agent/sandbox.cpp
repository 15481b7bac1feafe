// Fortified longjmp is not needed here, and asks the kernel about signal stacks.
#undef _FORTIFY_SOURCE

#include "injected/agent/sandbox.h"

#include <sched.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <initializer_list>

namespace memwhy::agent {

jmp_buf* g_recovery;

namespace {

constexpr int kMostAlarms = 4;
volatile sig_atomic_t g_alarms;

void recover(int signal) {
  if (signal == SIGALRM) g_alarms = g_alarms + 1;
  if (g_alarms > kMostAlarms || (g_recovery == nullptr && signal != SIGALRM)) _exit(1);
  if (g_recovery != nullptr) _longjmp(*g_recovery, 1);
}

struct Task {
  void (*work)(void*);
  void* argument;
};

int enter(void* task) {
  close(STDERR_FILENO);  // Only our copy of it.
  struct sigaction action {};
  action.sa_handler = recover;
  action.sa_flags = SA_NODEFER;
  sigset_t handled;
  sigemptyset(&handled);
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGALRM}) {
    sigaction(signal, &action, nullptr);
    sigaddset(&handled, signal);
  }
  sigprocmask(SIG_UNBLOCK, &handled, nullptr);
  static_cast<Task*>(task)->work(static_cast<Task*>(task)->argument);
  return 0;
}

}  // namespace

void run_in_sandbox(void (*work)(void*), void* argument) {
  alignas(16) static char stack[1 << 19];
  g_recovery = nullptr;
  g_alarms = 0;
  Task task{work, argument};
  const int pid = clone(enter, stack + sizeof stack, CLONE_VM | CLONE_VFORK, &task);
  if (pid > 0) waitpid(pid, nullptr, __WCLONE);
}

void set_alarm(uint64_t nanoseconds) {
  const auto microseconds = static_cast<suseconds_t>(nanoseconds / 1000);
  const itimerval timer{{0, 10'000}, {microseconds / 1'000'000, microseconds % 1'000'000}};
  g_alarms = 0;
  setitimer(ITIMER_REAL, &timer, nullptr);
}

bool alarm_has_rung() { return g_alarms > 0; }

}  // namespace memwhy::agent
