// Runs one search at a time, on a thread of its own, so that readings go on meanwhile.
#pragma once

#include <atomic>
#include <future>

#include "collect/clock.h"
#include "collect/graph/search.h"
#include "collect/watched_process.h"
#include "model/search_order.h"

namespace memwhy {

// Half of the room that is left in this process's cgroup, which is usually the job's too.
graph::Budget::Limits limits_for_search();

class Searcher {
 public:
  explicit Searcher(const RunClock& clock) : clock_(clock) {}
  ~Searcher() { is_cancelled_ = true; }

  [[nodiscard]] bool is_busy() const { return result_.valid(); }
  void start(const SearchOrder& order, WatchedProcess& watched, const Process& process);

  // Tells the running search if this order has blocks to seek that it does not.
  void announce(const SearchOrder& next);

  // Lets a search run for so long at most, and waits for what it has found.
  void cut_short(Seconds after = 0) {
    if (!is_busy()) return;
    result_.wait_for(std::chrono::duration<Seconds>(after));
    is_cancelled_ = true;
    result_.wait();
  }

  // It does nothing unless a search has ended.
  void add_result(Evidence& evidence);

 private:
  const RunClock& clock_;
  std::atomic<bool> is_cancelled_ = false;
  std::atomic<bool> has_successor_ = false;
  SearchOrder order_;
  std::future<graph::Result> result_;  // Last, since destroying it waits for the thread.
};

}  // namespace memwhy
