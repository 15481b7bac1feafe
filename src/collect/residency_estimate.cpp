#include "collect/residency_estimate.h"

#include <algorithm>

namespace memwhy {
namespace {

using protocol::Block;
using protocol::BlockKind;

constexpr uint64_t kSmallestUntouched = 1 << 20;

bool is_allocated(const Block& block) {
  return block.kind == BlockKind::kMalloc || block.kind == BlockKind::kArena ||
         block.kind == BlockKind::kUnsampledArena;
}

// Each area that a block overlaps, with the share of the block that lies there.
template <typename Areas, typename Visit>
void visit_overlaps(Areas& areas, const Block& block, Visit visit) {
  const uint64_t size = std::max<uint64_t>(block.size, 1);
  const uint64_t end = block.address + size;
  auto area = std::ranges::upper_bound(areas, block.address, {}, [](auto& one) { return one.end; });
  for (; area != areas.end() && area->begin < end; ++area) {
    const uint64_t overlap = std::min(end, area->end) - std::max(block.address, area->begin);
    visit(*area, static_cast<double>(overlap) / static_cast<double>(size));
  }
}

}  // namespace

void ResidencyEstimate::update(std::span<const proc::Mapping> mappings,
                               std::span<const Block> blocks) {
  areas_.clear();
  for (const proc::Mapping& mapping : mappings)
    areas_.push_back({mapping.begin, mapping.end, static_cast<double>(mapping.resident)});
  for (const Block& block : blocks) {
    if (block.kind == BlockKind::kSmallObject || block.kind == BlockKind::kAllocatorMapping)
      continue;
    visit_overlaps(areas_, block, [&](Area& area, double part) {
      (is_allocated(block) ? area.in_malloc : area.mapped) +=
          part * static_cast<double>(block.weight);
    });
  }
}

double ResidencyEstimate::share(const Block& block) const {
  if (block.kind == BlockKind::kSmallObject) return 1;
  if (is_allocated(block) && block.size < kSmallestUntouched) return 1;
  double missing = 0;
  double present = 0;
  visit_overlaps(areas_, block, [&](const Area& area, double part) {
    if (area.in_malloc > area.resident) missing += part * (1 - area.resident / area.in_malloc);
    if (area.mapped > 0)
      present += part * std::clamp((area.resident - area.in_malloc) / area.mapped, 0.0, 1.0);
  });
  return is_allocated(block) ? 1 - missing : present;
}

}  // namespace memwhy
