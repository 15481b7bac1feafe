// Draws up one process's ledger. No I/O.
//
// Summing PSS from readings taken at different times counts a page too often whenever a fork falls
// between them. So a parent counts all its anonymous pages, and a forked child only those that it
// shares with nobody. Over the tree, that is the same sum.
#pragma once

#include <optional>
#include <span>

#include "evidence/ledger.h"
#include "recorder/live_blocks.h"
#include "recorder/proc.h"
#include "recorder/survey.h"

namespace memwhy {

class Bookkeeper {
 public:
  // `inherited` is the anonymous memory with which a forked process began.
  explicit Bookkeeper(std::optional<Bytes> inherited) : inherited_(inherited) {}

  void add(const Survey& survey);

  // The parent is gone, so what was inherited is now this process's to count.
  void orphan() { orphaned_ = true; }

  // It had forked long before the first survey.
  void join_late() { joined_late_ = true; }

  [[nodiscard]] const std::optional<Survey>& latest() const { return latest_; }

  // Pages that this process shares with relatives, as last surveyed.
  [[nodiscard]] std::optional<Bytes> shared_with_relatives() const;

  // `sees_heap` is false if the probe is absent or misses allocations. Then nothing can be called
  // retained, and what the blocks do not cover is unexplained.
  [[nodiscard]] Ledger ledger(const proc::Status& status, std::span<const LiveBlock> blocks,
                              bool sees_heap) const;

 private:
  std::optional<Bytes> inherited_;
  bool orphaned_ = false;
  bool joined_late_ = false;
  std::optional<Survey> first_;
  std::optional<Survey> latest_;
  Bytes unexplained_ = 0;
};

}  // namespace memwhy
