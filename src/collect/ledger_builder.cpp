#include "collect/ledger_builder.h"

#include <algorithm>

namespace memwhy {
namespace {

using protocol::BlockKind;

Ledger sum_blocks(std::span<const LiveBlock> blocks) {
  Ledger sums;
  for (const LiveBlock& live : blocks) {
    switch (live.block.kind) {
      case BlockKind::kMalloc: sums[Part::kLive] += live.resident; break;
      case BlockKind::kArena:
      case BlockKind::kUnsampledArena: sums[Part::kPythonArenas] += live.resident; break;
      case BlockKind::kAnonymousMapping: sums[Part::kOtherMappings] += live.resident; break;
      default: break;
    }
  }
  return sums;
}

Bytes share_of(Bytes bytes, double share) {
  return static_cast<Bytes>(static_cast<double>(std::max<Bytes>(bytes, 0)) * share);
}

}  // namespace

void LedgerBuilder::add(const SmapsSummary& summary) {
  // A block that is born and freed while smaps is read looks unexplained, but seldom twice in a
  // row.
  unexplained_ =
      std::min(summary.unexplained, latest_ ? latest_->unexplained : summary.unexplained);
  latest_ = summary;
  if (!first_) first_ = summary;
}

std::optional<Bytes> LedgerBuilder::shared_with_relatives() const {
  if (!latest_ || proc::is_emulated()) return std::nullopt;
  return latest_->anonymous - latest_->exclusive;
}

Ledger LedgerBuilder::ledger(const proc::Status& status, std::span<const LiveBlock> blocks,
                             bool sees_heap) const {
  const double default_file_share = inherited_ ? 0 : 1;
  const SmapsSummary now = latest_.value_or(SmapsSummary{.file_share = default_file_share});
  const SmapsSummary before = inherited_ ? first_.value_or(SmapsSummary{}) : SmapsSummary{};

  Bytes rest = status.anonymous;
  if (inherited_) rest = std::max<Bytes>(0, rest - shared_with_relatives().value_or(*inherited_));

  // Estimates can overshoot, so each part takes no more than is left, the most exact first.
  Ledger ledger;
  const auto take = [&](Part part, Bytes wanted) {
    const Bytes taken = std::clamp<Bytes>(wanted, 0, rest);
    ledger[part] += taken;
    rest -= taken;
  };
  const Ledger sums = sum_blocks(blocks);
  take(Part::kMemwhy, now.probe);
  take(Part::kStacks, now.stacks - before.stacks);
  take(Part::kPythonArenas, sums[Part::kPythonArenas]);
  take(Part::kOtherMappings, sums[Part::kOtherMappings] + now.library_data - before.library_data);
  take(Part::kLive, sums[Part::kLive]);
  take(Part::kManagedHeap, now.managed - before.managed);
  take(Part::kUnexplained, unexplained_ - before.unexplained);
  // What it had to itself before we came may be copies or its own, and must not pass for either.
  const Bytes earlier = attached_late_ ? std::clamp<Bytes>(before.exclusive, 0, rest) : 0;
  rest -= earlier;
  // What is left lies in the allocator's heaps. In a forked child, only new pages count for that:
  // a copied page replaces a shared one, and leaves the resident size as it was.
  const Bytes in_heaps = inherited_ ? status.anonymous - *inherited_ - ledger.total() : rest;
  take(sees_heap ? Part::kRetained : Part::kUnexplained, in_heaps);
  take(orphaned_ ? Part::kUnexplained : Part::kCopyOnWrite, rest);
  ledger[Part::kUnexplained] += earlier;

  const Bytes tables = latest_ ? std::min(now.tables, status.shared) : 0;
  ledger[Part::kMemwhy] += tables;
  ledger[Part::kShared] = share_of(status.shared - tables, now.shared_share);
  ledger[Part::kFiles] = share_of(status.files, now.file_share);
  return ledger;
}

}  // namespace memwhy
