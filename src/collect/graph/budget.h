// The time and the memory that one search may take.
#pragma once

#include <atomic>
#include <functional>
#include <utility>

#include "collect/clock.h"
#include "model/holders.h"

namespace memwhy::graph {

class Budget {
 public:
  struct Limits {
    Seconds work = 120;  // Of processor time. It is only for a graph that has no end.
    Bytes memory = kGiB;
    // Asked now and then, since the job goes on growing. False when the search must give up.
    std::function<bool()> has_room = [] { return true; };
    const std::atomic<bool>* is_cancelled = nullptr;
    const std::atomic<bool>* has_successor = nullptr;  // It waits, with other blocks to seek.
  };

  explicit Budget(Limits limits) : limits_(std::move(limits)) {}

  // Call it every few thousand objects, with the memory that is in use.
  void check(size_t bytes) {
    constexpr Seconds kBetweenLooks = 0.05;
    if (is_spent()) return;
    const Seconds work = spent();
    if (work > limits_.work || (limits_.is_cancelled != nullptr && *limits_.is_cancelled))
      outcome_ = SearchOutcome::kOutOfTime;
    if (std::cmp_greater(bytes, limits_.memory)) outcome_ = SearchOutcome::kOutOfMemory;
    // By the wall clock, since the job goes on while a busy machine makes the search wait.
    if (clock_.now() < next_look_) return;
    next_look_ = clock_.now() + kBetweenLooks;
    if (!limits_.has_room()) outcome_ = SearchOutcome::kOutOfMemory;
  }

  void give_way_to_successor() {
    if (!is_spent() && limits_.has_successor != nullptr && *limits_.has_successor)
      outcome_ = SearchOutcome::kOutOfTime;
  }

  [[nodiscard]] bool is_spent() const { return outcome_ != SearchOutcome::kComplete; }
  [[nodiscard]] SearchOutcome outcome() const { return outcome_; }
  [[nodiscard]] Bytes memory() const { return limits_.memory; }
  [[nodiscard]] Seconds spent() const { return work_done() - start_; }

 private:
  Limits limits_;
  Seconds start_ = work_done();
  RunClock clock_;
  Seconds next_look_ = 0;
  SearchOutcome outcome_ = SearchOutcome::kComplete;
};

}  // namespace memwhy::graph
