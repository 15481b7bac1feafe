#include "collect/usage_tracker.h"

#include <algorithm>
#include <utility>

#include "collect/untrusted.h"

namespace memwhy {

void UsageTracker::add_changes(std::span<const LiveBlock> blocks, StackTranslator& stacks,
                               Period& period) {
  std::vector<Sighting> sightings;
  sightings.reserve(blocks.size());
  for (auto& [key, change] : changes_) change = {.before = change.now};
  for (const auto& [block, resident, is_new, slot] : blocks) {
    if (block.kind == BlockKind::kAllocatorMapping) continue;
    const StackId stack = stacks.translate(block.stack);
    Usage& usage = changes_[{stack, block.kind, block.device}].now;
    const Bytes bytes = block.backed != 0 ? bounded(block.weight) : resident;
    const auto add = [](Bytes& sum, uint64_t more) { sum = bounded(sum + more); };
    add(usage.last, bytes);
    add(usage.reserved, block.weight);
    add(usage.blocks, std::max<uint64_t>(1, block.weight / std::max<uint64_t>(block.size, 1)));
    if (is_new) add(usage.fresh, bytes);
    sightings.push_back(
        {slot, block.born_ns, {process_, stack, block.kind, block.device, period.id, bytes}});
  }
  add_deaths(std::move(sightings), period.deaths);
  for (const auto& [key, change] : changes_) {
    const auto& [before, now] = change;
    if (now.last == before.last && now.reserved == before.reserved && now.fresh == 0) continue;
    const auto& [stack, kind, device] = key;
    period.usage.push_back({process_, stack, kind, std::min(before.last, now.last),
                            std::max(before.last, now.last), now.last, now.reserved, now.blocks,
                            now.fresh, device});
  }
  std::erase_if(changes_, [](const auto& entry) { return entry.second.now.blocks == 0; });
}

// A block is the same while its slot has the same time of birth and the same stack.
void UsageTracker::add_deaths(std::vector<Sighting> sightings, std::vector<Death>& deaths) {
  auto now = sightings.begin();
  for (const Sighting& before : sightings_) {
    while (now != sightings.end() && now->slot < before.slot) ++now;
    if (now != sightings.end() && now->slot == before.slot && now->born_ns == before.born_ns &&
        now->if_freed.source() == before.if_freed.source()) {
      now->if_freed.born = before.if_freed.born;
    } else if (before.if_freed.bytes > 0) {
      deaths.push_back(before.if_freed);
    }
  }
  sightings_ = std::move(sightings);
}

}  // namespace memwhy
