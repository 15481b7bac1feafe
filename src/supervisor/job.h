// Starts the job and stands in for it: signals reach it once, and its exit becomes ours.
#pragma once

#include <csignal>

#include "evidence/evidence.h"
#include "recorder/descriptor.h"
#include "supervisor/command.h"

namespace memwhy {

class Job {
 public:
  // From here on, signals to this process wait to be passed on.
  Job();

  // `variables` are added to the environment. It can be started again once it has exited.
  // Throws Failure.
  void start(const Command& command, const Variables& variables);

  // Passes signals on and reaps children. It returns early if anything happens.
  void pause(Seconds time);

  [[nodiscard]] int pid() const { return pid_; }
  [[nodiscard]] const std::optional<Exit>& exit() const { return exit_; }

  // Someone has asked the job to end, so it must not be started again.
  [[nodiscard]] bool was_interrupted() const { return was_interrupted_; }

  void finish() const;

 private:
  void start_witness();
  void reap();
  [[nodiscard]] bool reached_whole_group(int signal) const;

  sigset_t held_{};
  sigset_t original_mask_{};
  struct sigaction original_child_action_ {};
  int pid_ = 0;
  std::optional<Exit> exit_;
  bool was_interrupted_ = false;
  int witness_ = 0;
  Descriptor to_witness_;
};

// Ends this process as the job ended, by the same signal if need be.
[[noreturn]] void exit_like(const Exit& exit);

}  // namespace memwhy
