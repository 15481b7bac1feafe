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

  // A process of ours that is in the tree, and not part of the job.
  [[nodiscard]] int helper() const { return witness_; }

  // `variables` are added to the environment. Throws Failure.
  void start(const Command& command, const Variables& variables);

  Exit wait();

 private:
  void start_witness();
  void dismiss_witness() const;
  [[nodiscard]] bool reached_whole_group(int signal) const;

  sigset_t held_{};
  sigset_t original_mask_{};
  struct sigaction original_child_action_ {};
  int pid_ = 0;
  int witness_ = 0;
  Descriptor to_witness_;
};

// Ends this process as the job ended, by the same signal if need be.
[[noreturn]] void exit_like(const Exit& exit);

}  // namespace memwhy
