#include "supervise/job/foreground.h"

#include <fcntl.h>

namespace memwhy {

Foreground::Foreground() : terminal_(open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
  // A sandbox may have no /dev/tty.
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (!terminal_ && tcgetpgrp(standard) > 0)
      terminal_ = Descriptor(fcntl(standard, F_DUPFD_CLOEXEC, 0));
  }
}

void Foreground::share_with(int job_group) {
  job_group_ = job_group;
  resume();
}

void Foreground::resume() const {
  if (is_jobs_turn_) pass(own_group_, job_group_);
}

bool Foreground::claim(int group, const siginfo_t& signal) {
  if (signal.si_signo != SIGTTIN && signal.si_signo != SIGTTOU) return false;
  const int holder = tcgetpgrp(terminal_.get());
  const int other = group == own_group_ ? job_group_ : own_group_;
  const bool got_it_since = holder == group && signal.si_code == SI_KERNEL;
  if (holder <= 0 || (holder != other && !got_it_since)) return false;
  is_jobs_turn_ = group != own_group_;
  pass(other, group);
  return true;
}

void Foreground::take_back() {
  pass(job_group_, own_group_);
  job_group_ = 0;
}

// SIGTTOU is blocked, so this works from the background too.
void Foreground::pass(int from, int to) const {
  if (job_group_ != 0 && tcgetpgrp(terminal_.get()) == from) tcsetpgrp(terminal_.get(), to);
}

}  // namespace memwhy
