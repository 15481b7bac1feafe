#include "supervise/limit/attempt.h"

#include <algorithm>
#include <array>

#include "collect/clock.h"
#include "supervise/failure.h"
#include "supervise/job/signal_names.h"
#include "supervise/limit/watchdog.h"

namespace memwhy {
namespace {

// A shell would die of the signal and pass it on to nobody. Any other launcher knows best how to
// stop its own workers, and a loader's workers must outlive the checkpoint.
void ask_to_stop(const Members& members, int pid, int signal) {
  constexpr std::array<std::string_view, 6> kShells = {"sh",  "bash", "dash",
                                                       "zsh", "ksh",  "busybox"};
  const std::string program = proc::program_name(pid);
  if (std::ranges::count(kShells, program) == 0) {
    kill(pid, signal);
    return;
  }
  for (const auto& [child, identity] : members) {
    if (identity.parent == pid) ask_to_stop(members, child, signal);
  }
}

Stop watch(Job& job, ProcessTree& tree, const LimitPolicy& limit_policy, int attempt,
           HeapRoom* heap_room) {
  const bool may_restart = attempt < limit_policy.restarts;
  Watchdog watchdog(limit_policy.limit, may_restart ? std::max(limit_policy.grace, 0.1) : 0);
  const RunClock clock;
  std::optional<Seconds> deadline;
  for (; deadline || !job.exit(); job.pause(watchdog.rest())) {
    const Members members = tree.scan();
    if (deadline && (members.empty() || clock.now() > *deadline)) return Stop::kForRestart;
    const Watchdog::State state = watchdog.look(members, clock.now());
    if (heap_room != nullptr) {
      heap_room->publish(watchdog.used(), clock.now());
      if (heap_room->may_yet_give_way(watchdog.used(), clock.now())) continue;
    }
    const std::string usage =
        fmt::format("the job uses {} of the {} that it may have",
                    share_text(watchdog.used(), watchdog.room()), size_text(watchdog.room()));
    if (state == Watchdog::State::kOver) {
      say(usage + "; ending it");
      return Stop::kAtLimit;
    }
    if (state == Watchdog::State::kNear && !deadline && !job.was_interrupted()) {
      say(fmt::format("{}; sending signal {}, and restarting within {}", usage,
                      signal_name(limit_policy.stop_signal), duration_text(limit_policy.grace)));
      ask_to_stop(members, job.pid(), limit_policy.stop_signal);
      deadline = clock.now() + limit_policy.grace;
    }
  }
  return Stop::kNone;
}

}  // namespace

Exit wait_within_limit(Job& job, ProcessTree& tree, const LimitPolicy& limit_policy, int attempt,
                       HeapRoom* heap_room, const std::function<void()>& last_look) {
  const bool is_bounded = limit_policy.limit || attempt < limit_policy.restarts;
  const Stop stop = is_bounded ? watch(job, tree, limit_policy, attempt, heap_room) : Stop::kNone;
  if (stop == Stop::kAtLimit) {
    if (!job.exit()) kill(job.pid(), SIGSTOP);  // First, or it would react to its children's stops.
    for (const auto& [pid, identity] : tree.scan()) kill(pid, SIGSTOP);
    last_look();
  }
  if (stop != Stop::kNone) end_tree(job, tree);
  while (!job.exit()) job.pause(3600);
  Exit exit = job.exit().value_or(Exit{});
  exit.stop = stop;
  exit.out_of_memory = stop != Stop::kNone;
  return exit;
}

void end_tree(Job& job, ProcessTree& tree) {
  constexpr Seconds kPatience = 30;  // One may be stuck in a driver, or belong to another user.
  const RunClock clock;
  for (Members members; !(members = tree.scan()).empty() && clock.now() < kPatience;) {
    if (!job.exit())
      kill(job.pid(), SIGKILL);  // First, or it would react to its children's deaths.
    for (const auto& [pid, identity] : members) kill(pid, SIGKILL);
    job.pause(0.02);
  }
}

}  // namespace memwhy
