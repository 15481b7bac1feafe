// Turns the probes' tables and /proc into evidence.
#pragma once

#include <map>
#include <memory>
#include <random>
#include <set>

#include "evidence/evidence.h"
#include "recorder/clock.h"
#include "recorder/kill_watch.h"
#include "recorder/process_tree.h"
#include "recorder/shared_tables.h"
#include "recorder/shm_folder.h"
#include "recorder/stack_store.h"
#include "recorder/watched_process.h"

namespace memwhy {

class Recorder {
 public:
  Recorder(Run run, ProcessTree tree);

  void welcome(Listener::Arrival arrival);

  // Adds one moment, and returns the time at which the next is due.
  Seconds take_reading();

  // Reads as often as at the start of a run.
  void look_closely() { close_look_ = clock_.now(); }
  [[nodiscard]] Seconds since_close_look() const { return clock_.now() - close_look_; }

  [[nodiscard]] bool is_member(int pid) { return tree_.member(pid).has_value(); }
  [[nodiscard]] bool has_ended() const {
    return readings_ > 0 && watched_.empty() && newcomers_.empty();
  }
  [[nodiscard]] std::optional<ProcessId> id_of(int pid) const;

  // Null if the process has ended or has no probe.
  [[nodiscard]] ProbeLink* link_to(ProcessId process) const;

  [[nodiscard]] const Evidence& evidence() const { return evidence_; }
  [[nodiscard]] const RunClock& clock() const { return clock_; }

 private:
  using Watched = std::map<int, WatchedProcess>;

  // A process is recorded only if it lives until a reading, as a job can start millions.
  struct Newcomer {
    proc::Identity identity;
    Seconds started = 0;
    Bytes inherited = 0;
    std::optional<SharedTables> tables;
    std::optional<LiveBlocks> blocks;
    uint32_t limits = 0;  // Why its probe is off, if it is.
  };

  void note_unprobed(int pid, const protocol::Header& header);
  void begin(int pid, Newcomer newcomer);
  Watched::iterator end(Watched::iterator watched);
  void follow_tree(Seconds now);
  void follow_limit(const Moment& moment);
  void survey_one(Seconds now);
  void count_pages_left_to_children(Moment& moment);
  void count_unmapped_files(Moment& moment);
  void count_devices(Moment& moment);
  void note_shortage(ProbeLink& link);
  void note_search(ProbeLink& link, Seconds now);

  Evidence evidence_;
  ProcessTree tree_;
  RunClock clock_;
  StackStore stacks_{evidence_};
  Watched watched_;  // By pid.
  std::map<int, Newcomer> newcomers_;
  std::set<std::string> unprobed_names_;
  KillWatch kills_;
  Nvml nvml_;
  Seconds next_nvml_reading_ = 0;
  std::vector<KillWatch::Ended> vanished_;
  Seconds next_limit_check_ = 0;
  std::vector<Usage> endings_;  // Rows that bring ended processes' stacks to zero.
  ShmFolder shm_{evidence_.run.started_unix};
  std::map<ProcessId, Bytes> written_;  // By write() or through shared mappings.
  Usage unmapped_{.kind = BlockKind::kUnmappedFile};
  Seconds close_look_ = 0;
  std::optional<Seconds> first_fork_;
  Seconds next_survey_ = 0;
  int64_t readings_ = 0;
  std::minstd_rand jitter_;
};

}  // namespace memwhy
