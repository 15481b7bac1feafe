// Starts the job and stands in for it: signals reach it once, and its exit becomes ours.
#pragma once

#include <csignal>
#include <set>

#include "model/evidence.h"
#include "supervise/job/command.h"
#include "supervise/job/relay.h"

namespace memwhy {

class Job {
 public:
  // From here on, signals to this process wait to be passed on.
  Job();

  // Call it before each start. It returns the pids of our children that serve the job.
  std::set<int> prepare() { return relay_.prepare(); }

  // `variables` are added to the environment. It can be started again once it has exited.
  // Throws Failure.
  void start(const Command& command, const Variables& variables);

  // Passes signals on, reaps children, and stays stopped while the job is. It returns early if
  // anything happens.
  void pause(Seconds time);

  [[nodiscard]] int pid() const { return pid_; }
  [[nodiscard]] const std::optional<Exit>& exit() const { return exit_; }

  // Someone has asked the job to end, so it must not be started again.
  [[nodiscard]] bool was_interrupted() const { return relay_.was_interrupted(); }

  void finish() { relay_.finish(); }

 private:
  void reap();

  sigset_t original_mask_;  // Before `relay_`, whose helpers must start with all signals blocked.
  struct sigaction original_child_action_ {};
  Relay relay_;
  int pid_ = 0;
  int stop_signal_ = 0;  // 0 unless it is stopped.
  std::optional<Exit> exit_;
};

// Ends this process as the job ended, by the same signal if need be.
[[noreturn]] void exit_like(const Exit& exit);

}  // namespace memwhy
