#include "supervise/job/relay.h"

#include <poll.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace memwhy {
namespace {

// A scheduler signals processes one by one, so a signal waits this long for its copies.
constexpr Seconds kSweep = 0.05;

constexpr std::array kJobControl{SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU};

bool is_job_control(int signal) { return std::ranges::count(kJobControl, signal) > 0; }

int sender_of(const siginfo_t& signal) {
  const int code = signal.si_code;
  return code == SI_USER || code == SI_QUEUE || code == SI_TKILL ? signal.si_pid : -1;
}

void forward(int pid, const siginfo_t& signal) {
  if (signal.si_code == SI_QUEUE) {
    sigqueue(pid, signal.si_signo, signal.si_value);
  } else {
    kill(pid, signal.si_signo);
  }
}

// To kill(), group 1 would mean every process.
void send_to_group(int group, int signal) { kill(group == getpgrp() ? 0 : -group, signal); }

// Whether it has continued, stopped again or ended since it was last waited for.
bool has_news(int child) {
  siginfo_t news{};
  waitid(P_PID, child, &news, WEXITED | WSTOPPED | WCONTINUED | WNOHANG | WNOWAIT);
  return news.si_pid != 0;
}

// Returns false if the kernel ignored the signal, as it does for PID 1 and in an orphaned group.
bool stop_by(int signal) {
  const struct sigaction by_default {};
  struct sigaction original {};
  sigaction(signal, &by_default, &original);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, signal);
  kill(getpid(), signal);
  sigprocmask(SIG_UNBLOCK, &signals, nullptr);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  sigpending(&signals);
  sigaction(signal, &original, nullptr);
  // The SIGCONT that woke us is pending, unless a new stop signal has replaced it.
  return std::ranges::any_of(kJobControl,
                             [&](int each) { return sigismember(&signals, each) == 1; });
}

}  // namespace

std::set<int> Relay::prepare() {
  if (leads_group_ && !job_witness_.is_alive()) {
    job_witness_ = start_witness();
    if (job_witness_.is_alive()) setpgid(job_witness_.pid(), job_witness_.pid());
  }
  return {own_witness_.pid(), job_witness_.pid(), guard_.pid()};
}

// The job is not there yet to get its own copy of what our group got.
void Relay::job_will_start() {
  collect_all();
  std::erase_if(arrivals_, [](const Arrival& each) { return each.place != Place::kMemwhy; });
}

// The job would have led the group that memwhy leads, so it gets one of its own.
void Relay::job_started(int pid) {
  job_ = last_job_ = pid;
  job_group_ = own_witness_.is_alive() && job_witness_.is_alive() ? pid : 0;
  if (job_group_ != 0) {
    setpgid(pid, pid);
    setpgid(job_witness_.pid(), pid);
    foreground_.share_with(pid);
  }
  guard_.state().job_group = job_group_;
  guard_.state().job = job_;
}

// The Ctrl-C that ended the job must still reach the rest of the pipeline.
void Relay::job_ended() {
  guard_.state().job = job_ = 0;
  foreground_.take_back();
  collect_all();
  const Seconds last = clock_.now() + kSweep;
  while (!arrivals_.empty() && arrivals_.front().due <= last) pause(kSweep);
}

void Relay::pause(Seconds time) {
  if (!arrivals_.empty()) time = std::min(time, arrivals_.front().due - clock_.now());
  if (!pending_) time = std::min(time, kSweep);
  if (job_ != 0 && has_news(job_)) time = 0;  // Its SIGCHLD may have been collected already.
  const auto reports_of = [](const Helper& witness) {
    return pollfd{witness.is_alive() ? witness.connection() : -1, POLLIN, 0};
  };
  std::array sources{pollfd{pending_.get(), POLLIN, 0}, reports_of(own_witness_),
                     reports_of(job_witness_)};
  poll(sources.data(), sources.size(), static_cast<int>(std::ceil(std::max(time, 0.0) * 1000)));
  collect();
  const Seconds now = clock_.now();
  const auto is_due = [&] { return !arrivals_.empty() && arrivals_.front().due <= now; };
  if (is_due()) collect_all();
  while (is_due()) route_earliest();
}

void Relay::mirror_stop(int signal) {
  collect_all();
  if (!arrivals_.empty() || has_news(job_)) return;
  guard_.state().is_mirroring = true;
  const bool did_stop = stop_by(signal);
  guard_.state().is_mirroring = false;
  if (did_stop || signal == SIGSTOP || (job_group_ == 0 && getpid() != 1)) return;
  // In our place the job would not have stopped, and its use of the terminal would have failed.
  // Its group is orphaned like ours once its parent is inside it.
  if (signal != SIGTSTP && job_group_ != 0) setpgid(0, job_group_);
  kill(job_group_ != 0 ? -job_group_ : job_, SIGCONT);
}

void Relay::finish() {
  foreground_.take_back();
  guard_.state().job = 0;
  job_witness_.end();
  if (job_group_ != 0 && living_member(job_group_) != 0) return;  // The guard takes over.
  guard_.end();
  own_witness_.end();
}

void Relay::note(Place place, const siginfo_t& signal) {
  const int number = signal.si_signo;
  const int sender = sender_of(signal);
  // Ours are those that we relayed, and SIGPIPE from a message to a closed pipe.
  if (number == SIGCHLD || sender == getpid() || (sender > 0 && sender == guard_.pid())) return;
  const bool asks_to_end =
      number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
  was_interrupted_ |= asks_to_end && !is_from_job(signal);
  arrivals_.push_back({signal, place, clock_.now() + kSweep});
}

void Relay::collect() {
  while (const auto signal = take_pending_signal()) note(Place::kMemwhy, *signal);
  for (const siginfo_t& signal : read_reports(own_witness_.connection()))
    note(Place::kOwnGroup, signal);
  for (const siginfo_t& signal : read_reports(job_witness_.connection()))
    note(Place::kJobGroup, signal);
}

// A witness may not have run since it got a signal.
void Relay::collect_all() {
  for (const siginfo_t& signal : await_reports(own_witness_)) note(Place::kOwnGroup, signal);
  for (const siginfo_t& signal : await_reports(job_witness_)) note(Place::kJobGroup, signal);
  collect();
}

bool Relay::take(Place place, int signal) {
  const auto found = std::ranges::find_if(arrivals_, [&](const Arrival& each) {
    return each.place == place && each.signal.si_signo == signal;
  });
  if (found == arrivals_.end()) return false;
  arrivals_.erase(found);
  return true;
}

// A stop signal and SIGCONT erase each other while they are pending. So one place may have seen
// only the later of two, and told of it first.
siginfo_t Relay::earliest() const {
  const siginfo_t& first = arrivals_.front().signal;
  if (!is_job_control(first.si_signo)) return first;
  for (const Place place : {Place::kMemwhy, Place::kOwnGroup, Place::kJobGroup}) {
    const Arrival* before = nullptr;
    for (const Arrival& each : arrivals_) {
      if (each.place != place || !is_job_control(each.signal.si_signo)) continue;
      if (each.signal.si_signo == first.si_signo) {
        if (before != nullptr) return before->signal;
        break;
      }
      if (before == nullptr) before = &each;
    }
  }
  return first;
}

void Relay::route_earliest() {
  const siginfo_t signal = earliest();
  const int number = signal.si_signo;
  const bool at_memwhy = take(Place::kMemwhy, number);
  const bool at_own_group = take(Place::kOwnGroup, number);
  const bool at_job_group = take(Place::kJobGroup, number);
  bool is_owed = false;  // The guard's SIGSTOP may have come after the job's own copy.
  if (number == SIGCONT && at_memwhy) {
    foreground_.resume();
    is_owed = guard_.state().stopped_job.exchange(false);
  }

  if (!at_own_group && !at_job_group) {
    // PID 1 has no parent, and a job that signals it means to end the container.
    if (const int parent = getppid(); parent > 0 && is_from_job(signal)) {
      forward(parent, signal);
    } else {
      send_to_job(signal);
    }
  } else if (job_group_ == 0) {
    if (at_memwhy && (is_owed || getpgid(job_) != own_group_)) send_to_job(signal);
  } else if (at_own_group != at_job_group || is_owed) {
    const int reached = at_own_group ? own_group_ : job_group_;
    if (foreground_.claim(reached, signal)) {
      send_to_group(reached, SIGCONT);
    } else {
      send_to_group(at_own_group ? job_group_ : own_group_, number);
    }
  }
}

void Relay::send_to_job(const siginfo_t& signal) const {
  if (job_ != 0) forward(job_, signal);
}

bool Relay::is_from_job(const siginfo_t& signal) const {
  return last_job_ != 0 && sender_of(signal) == last_job_;
}

}  // namespace memwhy
