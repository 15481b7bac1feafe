#include "supervise/job/guard.h"

#include <poll.h>
#include <sys/mman.h>

#include <csignal>
#include <new>

#include "collect/proc.h"
#include "supervise/job/witness.h"

namespace memwhy {
namespace {

// Only a parent is told when a process stops or continues, so the guard has to look.
constexpr int kRestMs = 100;

bool lives_in(int pid, int group) {
  if (getpgid(pid) != group) return false;
  const auto identity = proc::identity(pid);
  return identity && !identity->is_dead;
}

void match_stops(int supervisor, int witness, Guard::State& state) {
  const int job = state.job;
  if (job == 0 || !is_stopped(supervisor) || is_stopped(job, false)) return;
  if (state.is_mirroring) {
    kill(supervisor, SIGCONT);  // The job was continued or killed by its own pid.
    return;
  }
  const int target = state.job_group != 0 && is_stopped(witness) ? -state.job_group : job;
  state.stopped_job = true;
  kill(target, SIGSTOP);
  const bool was_too_late = !is_stopped(supervisor) || state.is_mirroring;
  if (was_too_late) kill(target, SIGCONT);
}

// The launcher knows only memwhy's group, and may signal it to clean up what the job left behind.
void relay_to_survivors(const Helper& witness, int group) {
  for (int member = living_member(group); member != 0;) {
    pollfd reports{witness.connection(), POLLIN, 0};
    poll(&reports, 1, kRestMs);
    for (const siginfo_t& signal : read_reports(witness.connection()))
      killpg(group, signal.si_signo);
    if (!witness.is_alive()) {
      killpg(group, SIGKILL);
      return;
    }
    if (!lives_in(member, group)) member = living_member(group);
  }
}

}  // namespace

Guard::Guard(const Helper& witness) {
  void* shared =
      mmap(nullptr, sizeof(State), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return;
  state_ = new (shared) State{};
  const int supervisor = getpid();
  process_ = Helper("memwhy-guard", {witness.connection()}, [&](int connection) {
    for (pollfd hangup{connection, POLLIN, 0}; poll(&hangup, 1, kRestMs) <= 0;)
      match_stops(supervisor, witness.pid(), *state_);
    // A job that changes its user loses its parent-death signal.
    if (const int job = state_->job; job != 0) kill(job, SIGKILL);
    if (state_->job_group != 0) relay_to_survivors(witness, state_->job_group);
  });
  if (pid() > 0) setpgid(pid(), pid());
}

int living_member(int group) {
  if (killpg(group, 0) != 0) return 0;
  for (const int pid : proc::numbered_entries("/proc")) {
    if (lives_in(pid, group)) return pid;
  }
  return 0;
}

}  // namespace memwhy
