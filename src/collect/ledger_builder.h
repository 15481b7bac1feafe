// Divides one process's memory into the parts of its ledger. No I/O.
//
// Summing PSS from readings taken at different times counts a page too often whenever a fork falls
// between them. So a parent counts all its anonymous pages, and a forked child only those that it
// shares with nobody. Over the tree, that is the same sum.
#pragma once

#include <optional>
#include <span>

#include "collect/live_blocks.h"
#include "collect/proc.h"
#include "collect/smaps_summary.h"
#include "model/ledger.h"

namespace memwhy {

// The kernel gives the total. Each measured part is taken from it in turn, and what is left is
// memory that malloc has retained:
//
//   anonymous memory, from `status`       100 MiB
//   Python's arenas, from samples         - 5
//   live blocks, from samples             -50
//   in no heap or block, from smaps       -30       unexplained
//                                         =15       retained
class LedgerBuilder {
 public:
  // `inherited` is the anonymous memory with which a forked process began.
  explicit LedgerBuilder(std::optional<Bytes> inherited) : inherited_(inherited) {}

  void add(const SmapsSummary& summary);

  // The parent is gone, so what was inherited is now this process's to count.
  void mark_orphaned() { orphaned_ = true; }

  // It had forked long before we first read its smaps.
  void mark_attached_late() { attached_late_ = true; }

  [[nodiscard]] const std::optional<SmapsSummary>& latest() const { return latest_; }

  // Pages that this process shares with relatives, when smaps was last read.
  [[nodiscard]] std::optional<Bytes> shared_with_relatives() const;

  // `sees_heap` is false if the probe is absent or misses allocations. Then nothing can be called
  // retained, and what the blocks do not cover is unexplained.
  [[nodiscard]] Ledger ledger(const proc::Status& status, std::span<const LiveBlock> blocks,
                              bool sees_heap) const;

 private:
  std::optional<Bytes> inherited_;
  bool orphaned_ = false;
  bool attached_late_ = false;
  std::optional<SmapsSummary> first_;
  std::optional<SmapsSummary> latest_;
  Bytes unexplained_ = 0;
};

}  // namespace memwhy
