#include "collect/usage_tracker.h"

#include <algorithm>

#include "collect/untrusted.h"

namespace memwhy {

void UsageTracker::add_changes(std::span<const LiveBlock> blocks, StackTranslator& stacks,
                               std::vector<Usage>& rows) {
  for (auto& [key, change] : changes_) change = {.before = change.now};
  for (const auto& [block, resident, is_new] : blocks) {
    if (block.kind == BlockKind::kAllocatorMapping) continue;
    Usage& usage = changes_[{stacks.translate(block.stack), block.kind, block.device}].now;
    const Bytes bytes = block.backed != 0 ? bounded(block.weight) : resident;
    const auto add = [](Bytes& sum, uint64_t more) { sum = bounded(sum + more); };
    add(usage.last, bytes);
    add(usage.reserved, block.weight);
    add(usage.blocks, std::max<uint64_t>(1, block.weight / std::max<uint64_t>(block.size, 1)));
    if (is_new) add(usage.fresh, bytes);
  }
  for (const auto& [key, change] : changes_) {
    const auto& [before, now] = change;
    if (now.last == before.last && now.reserved == before.reserved && now.fresh == 0) continue;
    const auto& [stack, kind, device] = key;
    rows.push_back({process_, stack, kind, std::min(before.last, now.last),
                    std::max(before.last, now.last), now.last, now.reserved, now.blocks, now.fresh,
                    device});
  }
  std::erase_if(changes_, [](const auto& entry) { return entry.second.now.blocks == 0; });
}

}  // namespace memwhy
