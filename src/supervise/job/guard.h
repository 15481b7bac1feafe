// memwhy cannot catch SIGSTOP or SIGKILL, and can do nothing while it is stopped or once it is
// gone. The guard acts for it then, from a process group of its own.
#pragma once

#include <atomic>

#include "supervise/job/helper.h"

namespace memwhy {

class Guard {
 public:
  // In memory that memwhy and the guard share.
  struct State {
    std::atomic<int> job;            // 0 unless it is running.
    std::atomic<int> job_group;      // 0 if the job is in memwhy's group.
    std::atomic<bool> is_mirroring;  // memwhy has stopped itself because the job stopped.
    std::atomic<bool> stopped_job;   // The guard stopped it, so memwhy must continue it.
  };

  // `witness` is the one in memwhy's group.
  explicit Guard(const Helper& witness);

  [[nodiscard]] State& state() const { return *state_; }
  [[nodiscard]] int pid() const { return process_.pid(); }
  void end() { process_.end(); }

 private:
  State unshared_{};
  State* state_ = &unshared_;
  Helper process_;
};

// A process in the group that is not a zombie, or 0.
int living_member(int group);

}  // namespace memwhy
