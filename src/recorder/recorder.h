// Turns the probes' tables and /proc into evidence.
#pragma once

#include <map>
#include <memory>
#include <random>

#include "evidence/evidence.h"
#include "recorder/clock.h"
#include "recorder/process_tree.h"
#include "recorder/shared_tables.h"
#include "recorder/shm_folder.h"
#include "recorder/stack_store.h"
#include "recorder/watched_process.h"

namespace memwhy {

class Recorder {
 public:
  Recorder(Run run, ProcessTree tree, RunClock clock);

  void welcome(Listener::Arrival arrival);

  // Adds one moment, and returns the time at which the next is due.
  Seconds take_reading();

  // Null if the process has ended or has no probe.
  [[nodiscard]] ProbeLink* link_to(ProcessId process) const;

  [[nodiscard]] const Evidence& evidence() const { return evidence_; }

 private:
  using Watched = std::map<int, WatchedProcess>;

  void begin(int pid, const proc::Identity& identity, std::optional<SharedTables> tables);
  Watched::iterator end(Watched::iterator watched);
  void follow_tree(Seconds now);
  void survey_one(Seconds now);
  void count_pages_left_to_children(Moment& moment);
  void count_unmapped_files(Moment& moment);

  Evidence evidence_;
  ProcessTree tree_;
  RunClock clock_;
  StackStore stacks_{evidence_};
  Watched watched_;                     // By pid.
  std::map<int, Seconds> unannounced_;  // When each was first seen without tables.
  std::vector<Usage> endings_;          // Rows that bring ended processes' stacks to zero.
  ShmFolder shm_{evidence_.run.started_unix};
  std::map<ProcessId, Bytes> written_;  // By write() or through shared mappings.
  Usage unmapped_{.kind = BlockKind::kUnmappedFile};
  Seconds next_survey_ = 0;
  int64_t readings_ = 0;
  std::minstd_rand jitter_;
};

}  // namespace memwhy
