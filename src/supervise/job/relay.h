// Brings each signal to the processes that it would have reached without memwhy, once.
// docs/signals.md has the rules.
#pragma once

#include <csignal>
#include <deque>
#include <set>

#include "collect/clock.h"
#include "supervise/job/foreground.h"
#include "supervise/job/guard.h"
#include "supervise/job/witness.h"

namespace memwhy {

// Its owner has every signal blocked.
class Relay {
 public:
  ~Relay() { finish(); }

  // Starts any helper that the next job needs, and returns the pids of all.
  std::set<int> prepare();

  void job_will_start();
  void job_started(int pid);  // It has been forked, and waits until this returns.
  void job_ended();

  // Passes on the signals that are due. It returns early if any arrives, SIGCHLD included.
  void pause(Seconds time);

  // Stops this process as the job was stopped, unless a signal on its way may continue the job.
  void mirror_stop(int signal);

  [[nodiscard]] bool was_interrupted() const { return was_interrupted_; }

  void finish();

 private:
  enum class Place : uint8_t { kMemwhy, kOwnGroup, kJobGroup };
  struct Arrival {
    siginfo_t signal;
    Place place;
    Seconds due;
  };

  void note(Place place, const siginfo_t& signal);
  void collect();
  void collect_all();
  bool take(Place place, int signal);
  [[nodiscard]] siginfo_t earliest() const;
  void route_earliest();
  void send_to_job(const siginfo_t& signal) const;
  [[nodiscard]] bool is_from_job(const siginfo_t& signal) const;

  const int own_group_ = getpgrp();
  const bool leads_group_ = own_group_ == getpid();
  int job_ = 0;        // 0 unless it is running.
  int job_group_ = 0;  // 0 if the job is in our group.
  int last_job_ = 0;
  bool was_interrupted_ = false;
  RunClock clock_;
  std::deque<Arrival> arrivals_;
  Descriptor pending_ = watch_pending_signals();
  Helper own_witness_ = start_witness();
  Helper job_witness_;
  Guard guard_{own_witness_};
  Foreground foreground_;
};

}  // namespace memwhy
