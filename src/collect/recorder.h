// Turns the probes' tables and /proc into evidence.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "collect/clock.h"
#include "collect/gpu_monitor.h"
#include "collect/integrations/packages.h"
#include "collect/oom_monitor.h"
#include "collect/peak_tracker.h"
#include "collect/probe_link.h"
#include "collect/process_table.h"
#include "collect/process_tree.h"
#include "collect/schedule.h"
#include "collect/searcher.h"
#include "collect/shared_tables.h"
#include "collect/unmapped_files.h"
#include "collect/watched_process.h"
#include "model/evidence.h"

namespace memwhy {

class Recorder {
 public:
  // Of each process's environment, it records only the `variables`.
  Recorder(Run run, ProcessTree tree, std::set<std::string> variables = {});

  // A probe has connected.
  void welcome(Listener::Arrival arrival) { processes_.add_probe(std::move(arrival)); }

  // Adds one period, and returns the time at which the next is due.
  Seconds take_reading();

  // Reads as often as at the start of a run.
  void look_closely() { schedule_.restart(clock_.now()); }
  [[nodiscard]] Seconds since_close_look() const { return schedule_.age(clock_.now()); }

  [[nodiscard]] bool is_member(int pid) { return processes_.is_member(pid); }
  [[nodiscard]] bool has_ended() const { return readings_ > 0 && processes_.empty(); }
  [[nodiscard]] std::optional<ProcessId> id_of(int pid) const;

  // It does nothing while another search of its kind runs, or if the process has ended. A later
  // reading adds the result.
  void start_search(const SearchOrder& order);
  [[nodiscard]] bool is_searching_for_peak() const { return peak_searcher_.is_busy(); }
  [[nodiscard]] int64_t searches_killed() const {
    return searcher_.kills() + peak_searcher_.kills();
  }

  // It lets that search go on for so long at most, and adds what it has found by then.
  void finish_search_for_peak(Seconds patience);
  // For the end of the recording. It cuts running searches short, and adds what they had found.
  void finish_searches();

  // The processes that wait after a refused request, until their readers resume them.
  [[nodiscard]] std::vector<ProcessId> paused() const;
  void allow_pauses(bool are_allowed);

  void note(Warning warning) { evidence_.warnings.push_back(std::move(warning)); }

  // Null if the process has ended or has no probe.
  [[nodiscard]] ProbeLink* link_to(ProcessId process) const;

  [[nodiscard]] const Evidence& evidence() const { return evidence_; }
  [[nodiscard]] const RunClock& clock() const { return clock_; }

 private:
  Seconds read_process(WatchedProcess& watched, Period& period);
  void update_limit(const Period& period);
  void update_settings(Seconds now);

  Evidence evidence_;
  RunClock clock_;
  ProcessTable processes_;
  OomMonitor oom_;
  GpuMonitor gpus_;
  UnmappedFiles unmapped_files_{evidence_.run.started_unix};
  ReadingSchedule schedule_;
  SmapsSchedule smaps_schedule_;
  PeakTracker peaks_{evidence_, clock_};
  Searcher searcher_{clock_};
  Searcher peak_searcher_{clock_};  // Its searches are brief, and must not wait for a long one.
  PackageLister packages_;
  std::set<std::string> variables_;
  double usable_share_ = 1;
  Seconds next_limit_check_ = 0;
  Seconds next_settings_check_ = 0;
  int64_t readings_ = 0;
};

}  // namespace memwhy
