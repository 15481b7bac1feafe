#include "collect/high_water.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "collect/untrusted.h"

namespace memwhy {
namespace {

Seconds time_of(uint64_t time_ns, const RunClock& clock) {
  return std::clamp(clock.at(time_ns), 0.0, clock.now());
}

}  // namespace

std::optional<HighWaterReader::High> HighWaterReader::take(DeviceId device, bool has_ended,
                                                           const RunClock& clock) {
  constexpr int kMostTries = 3;
  protocol::HighWater& mark = tables_.high_water[device];
  for (int tries = 0; tries < kMostTries; ++tries) {
    const uint64_t count = mark.count;
    const uint64_t time_ns = mark.time_ns;
    // A process can fill a block and be killed with no call that the probe sees.
    if (count == 0 || (count == taken_[device] && !has_ended)) break;
    High high{.blocks =
                  blocks_.at_high(device, count + (count == taken_[device] ? 1 : 0), has_ended)};
    if (mark.count != count) continue;
    if (time_ns != 0 && count != taken_[device]) high.time = time_of(time_ns, clock);
    mark.taken = taken_[device] = count;
    return high;
  }
  return std::nullopt;
}

std::vector<BlockGroup> HighWaterReader::group(std::span<const HighBlock> blocks,
                                               const RunClock& clock) {
  std::map<std::tuple<StackId, BlockKind, int64_t, Bytes>, BlockGroup> by_key;
  for (const auto& [block, resident, unseen] : blocks) {
    if (resident == 0) continue;
    const BlockGroup like{
        .stack = stacks_.translate(block.stack),
        .kind = block.kind,
        .module = static_cast<int64_t>(block.module),
        .size = block.size == block.weight || block.size >= protocol::kFirstInterval
                    ? bounded(block.size)
                    : 0,
        .first_born = time_of(block.born_ns, clock)};
    BlockGroup& group =
        by_key.try_emplace({like.stack, like.kind, like.module, like.size}, like).first->second;
    group.bytes = bounded(group.bytes + resident);
    group.first_born = std::min(group.first_born, like.first_born);
    group.last_born = std::max(group.last_born, like.first_born);
  }
  std::vector<BlockGroup> groups;
  groups.reserve(by_key.size());
  for (const auto& [key, group] : by_key) groups.push_back(group);
  return groups;
}

std::optional<FailedAllocation> HighWaterReader::take_refusal(const RunClock& clock) {
  const protocol::Refusal& noted = tables_.refusal;
  const uint32_t version = noted.version;
  if (version == refusal_version_ || version % 2 != 0) return std::nullopt;
  FailedAllocation failure;
  failure.device = std::min<uint8_t>(noted.device, protocol::kMaxDevices);
  failure.time = time_of(noted.time_ns, clock);
  failure.stack = stacks_.translate(noted.stack);
  failure.requested = bounded(noted.requested);
  failure.live = bounded(noted.allocated);
  failure.cached = std::max<Bytes>(0, bounded(noted.reserved) - failure.live);
  if (noted.version != version) return std::nullopt;
  refusal_version_ = version;
  return failure;
}

bool HighWaterReader::is_paused() const {
  const uint32_t version = tables_.refusal.version;
  return tables_.control.pauses_when_refused != 0 && version % 2 == 0 &&
         version != tables_.refusal.seen;
}

}  // namespace memwhy
