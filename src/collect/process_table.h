// Tracks the job's processes as they start, exec and end, and lists each in the evidence.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "collect/clock.h"
#include "collect/oom_monitor.h"
#include "collect/process_tree.h"
#include "collect/shared_tables.h"
#include "collect/symbols/stack_store.h"
#include "collect/watched_process.h"
#include "model/evidence.h"

namespace memwhy {

// A process is pending at first, and is watched only if it lives until a reading, since a job can
// start millions of short ones. A shell that forks and then execs python goes through:
//
//   event                             state
//   fork; its probe connects          pending
//   `update`                          watched, as a forked "sh"
//   exec; the new probe connects      "sh" has ended, and the same pid is pending again
//   `update`                          watched, as "python"
//   exit, then `update`               "python" has ended
//
// One whose probe never connects is found in /proc, and is watched after a grace period.
class ProcessTable {
 public:
  ProcessTable(Evidence& evidence, const RunClock& clock, ProcessTree tree)
      : evidence_(evidence), clock_(clock), tree_(std::move(tree)) {}

  // A probe has connected.
  void add_probe(Listener::Arrival arrival);

  // Compares the table with /proc. Call it once for each reading.
  void update(Seconds now);

  // Rows that bring to zero the stacks of the processes that ended since the last call.
  std::vector<Usage> take_final_usage() { return std::exchange(final_usage_, {}); }

  // Those processes themselves, whose tables can still be read.
  std::vector<WatchedProcess> take_ended() { return std::exchange(ended_, {}); }

  // Those of them that are gone, rather than replaced by exec.
  std::vector<OomMonitor::Ended> take_vanished() { return std::exchange(vanished_, {}); }

  WatchedProcesses& watched() { return watched_; }
  [[nodiscard]] const WatchedProcesses& watched() const { return watched_; }
  [[nodiscard]] bool empty() const { return watched_.empty() && pending_.empty(); }
  [[nodiscard]] bool is_member(int pid) { return tree_.member(pid).has_value(); }

 private:
  struct PendingProcess {
    proc::Identity identity;
    Seconds started = 0;
    Bytes inherited = 0;
    std::optional<SharedTables> tables;
    std::optional<LiveBlocks> blocks;
    uint32_t flags = 0;  // Why its probe is off, if it is.
    Descriptor memory;
  };
  using Identities = std::map<int, proc::Identity>;

  void note_unprobed(int pid, const protocol::Header& header);
  void remove_ended(const Identities& members, Seconds now);
  void add_started(const Identities& members, Seconds now);
  void begin(int pid, PendingProcess pending);
  WatchedProcesses::iterator end(WatchedProcesses::iterator watched);

  Evidence& evidence_;
  const RunClock& clock_;
  ProcessTree tree_;
  StackStore stacks_{evidence_};
  WatchedProcesses watched_;
  std::map<int, PendingProcess> pending_;
  std::set<std::string> unprobed_names_;
  std::vector<WatchedProcess> ended_;
  std::vector<Usage> final_usage_;
  std::vector<OomMonitor::Ended> vanished_;
  // True until the first update of a job that was running before we came.
  bool is_attaching_ = evidence_.run.from_outside;
};

}  // namespace memwhy
