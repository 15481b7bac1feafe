// The search follows pointers that may be stale, so it runs in a process of its own that shares
// the job's memory and not its signal handlers. A fault there is ours to catch, and at worst ends
// the search alone.
#pragma once

#include <csetjmp>
#include <cstdint>

namespace memwhy::agent {

// Blocks this thread until `work` has returned or died. The job gets no SIGCHLD, and its calls to
// wait do not see the process.
void run_in_sandbox(void (*work)(void*), void* argument);

// After this long, the innermost `attempt` fails, and so does one every few milliseconds from then
// on.
void set_alarm(uint64_t nanoseconds);
bool alarm_has_rung();

extern jmp_buf* g_recovery;

// False if `work` faulted. It is abandoned where it stood, so it must own nothing.
template <typename Work>
[[gnu::noinline]] bool attempt(Work&& work) {
  jmp_buf recovery;
  jmp_buf* const outer = g_recovery;
  if (_setjmp(recovery) != 0) {
    g_recovery = outer;
    return false;
  }
  g_recovery = &recovery;
  work();
  g_recovery = outer;
  return true;
}

}  // namespace memwhy::agent
