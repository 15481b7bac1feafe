// Runs one search at a time, in a process of its own, so that readings go on meanwhile, and so that
// its memory is never what gets the job killed.
#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "collect/clock.h"
#include "collect/expendable.h"
#include "collect/graph/search.h"
#include "collect/watched_process.h"
#include "model/search_order.h"

namespace memwhy {

// Half of the room that is left in this process's cgroup, which is usually the job's too.
graph::Budget::Limits limits_for_search();

class Searcher {
 public:
  explicit Searcher(const RunClock& clock);

  [[nodiscard]] bool is_busy() const { return process_.has_value(); }
  void start(const SearchOrder& order, WatchedProcess& watched, const Process& process);

  // Tells the running search if this order has a line to seek that it does not. It ends one whose
  // own blocks were a dataset that has since been loaded.
  void announce(const SearchOrder& next);

  // Lets a search run for so long at most, and adds what it has found by then.
  void cut_short(Seconds after, Evidence& evidence);

  // It does nothing unless a search has ended.
  void add_result(Evidence& evidence);

  // How many of its searches the kernel has killed. The cgroup counts them with the job's.
  [[nodiscard]] int64_t kills() const { return kills_; }

 private:
  // In memory that the search shares.
  struct Flags {
    std::atomic<bool> is_cancelled;
    std::atomic<bool> has_successor;
  };

  bool has_stalled();
  graph::Result take_result();
  void finish(Evidence& evidence);

  const RunClock& clock_;
  std::shared_ptr<Flags> flags_;
  SearchOrder order_;
  std::function<std::vector<graph::Sample>()> samples_;  // Null for a census.
  Bytes most_sought_ = 0;
  Seconds last_rise_ = 0;
  bool has_given_way_ = false;  // Only one does, or a slow leak might never get its search.
  int64_t kills_ = 0;
  std::optional<ExpendableProcess> process_;
};

}  // namespace memwhy
