// When to take readings, and when to read smaps. Both rest for a multiple of the processor time
// that they took, which bounds the recorder's cost whatever the job's size.
#pragma once

#include <optional>
#include <random>

#include "collect/watched_process.h"
#include "model/units.h"

namespace memwhy {

class ReadingSchedule {
 public:
  // The time of the next reading, after one that began at `now` and took `cost`.
  Seconds next(Seconds now, Seconds cost);

  // Makes readings as frequent as at the start of a run.
  void restart(Seconds now) { restarted_ = now; }
  [[nodiscard]] Seconds age(Seconds now) const { return now - restarted_; }

 private:
  Seconds restarted_ = 0;
  std::minstd_rand jitter_;
};

// Each process says when it wants its smaps read. This is the budget that they all share.
class SmapsSchedule {
 public:
  // Reads the smaps of one process at most.
  void read_most_overdue(WatchedProcesses& processes, Seconds now);

  // Copy-on-write shows only in smaps, so the job's first fork renews the budget.
  void note_first_fork(const WatchedProcesses& processes, const Evidence& evidence);

 private:
  std::optional<Seconds> first_fork_;
  Seconds next_read_ = 0;
};

}  // namespace memwhy
