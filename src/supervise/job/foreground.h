// Alone, the job and the rest of its pipeline would be one process group. As two, they take turns
// at the terminal.
#pragma once

#include <csignal>

#include "collect/descriptor.h"

namespace memwhy {

class Foreground {
 public:
  Foreground();

  // The job has started, and leads this group.
  void share_with(int job_group);

  // A shell's `fg` gives the terminal to memwhy's group, even if the job had it last.
  void resume() const;

  // `group` got this signal. If that was only for want of its turn, it now has the terminal.
  bool claim(int group, const siginfo_t& signal);

  // The job has ended.
  void take_back();

 private:
  void pass(int from, int to) const;

  Descriptor terminal_;
  int own_group_ = getpgrp();
  int job_group_ = 0;
  bool is_jobs_turn_ = true;
};

}  // namespace memwhy
