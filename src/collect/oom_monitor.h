// Follows the job's memory limit, and tells which process the kernel killed for lack of memory.
// Most users cannot read the kernel's log, so the victim is taken to be the largest process that
// vanished when the cgroup's count of kills rose.
#pragma once

#include <vector>

#include "collect/memory_limit.h"
#include "model/evidence.h"

namespace memwhy {

class OomMonitor {
 public:
  struct Ended {
    ProcessId process;
    Bytes size;
  };

  // A launcher may have moved the job to another cgroup, or the limit may have been changed.
  void update_limit(int pid, double usable_share, Bytes used, Run& run);

  // `ended` are the processes that have vanished since the last call. `own_kills` of all the
  // kills so far were of memwhy's searches.
  void mark_victims(std::vector<Ended> ended, int64_t own_kills, Seconds now, Evidence& evidence);

 private:
  MemoryGroup group_;
  Bytes limit_ = group_.limit();
  int64_t kills_ = group_.kills();
  int64_t own_kills_ = 0;
  int64_t unmatched_ = 0;  // Kills whose victim has not vanished yet.
  Seconds killed_ = 0;
};

}  // namespace memwhy
