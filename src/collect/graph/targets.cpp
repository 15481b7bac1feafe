#include "collect/graph/targets.h"

#include <algorithm>

namespace memwhy::graph {

Targets::Targets(std::span<const Sample> samples, Memory& memory) {
  for (const Sample& sample : samples) {
    if (sample.is_pool) {
      add_slices(sample, memory);
    } else {
      targets_.push_back({sample});
    }
  }
  std::ranges::sort(targets_, {}, [](const Target& target) { return target.block.address; });
  for (Target& target : targets_) {
    auto& [address, size] = target.block;
    size = std::max<uint64_t>(size, 1);
    bounds_ = {std::min(bounds_.begin, address), std::max(bounds_.end, address + size)};
    const uint64_t pages = std::min((address % kPage + size - 1) / kPage + 1, filter_.size());
    for (uint64_t page = 0; page < pages; ++page)
      filter_.set((address / kPage + page) % filter_.size());
  }
}

// Each resident slice of a pool goes to whatever points into it.
void Targets::add_slices(const Sample& pool, Memory& memory) {
  constexpr uint64_t kSlice = 4 << 20;
  constexpr uint64_t kMostSlices = 4096;
  for (uint64_t index = 0; index < std::min(pool.block.size / kSlice, kMostSlices); ++index) {
    Target slice{pool};
    slice.block = {pool.block.address + index * kSlice, kSlice};
    slice.pool = {pool.block.address, pool.block.address + pool.block.size};
    slice.may_have_pointers = false;
    slice.weight = static_cast<Bytes>(
        kSlice * memory.resident_share({slice.block.address, slice.block.address + kSlice}));
    if (std::cmp_greater_equal(slice.weight, kSlice / 8)) targets_.push_back(slice);
  }
}

Targets::Target* Targets::look_up(Address address) {
  const auto after = std::ranges::upper_bound(
      targets_, address, {}, [](const Target& target) { return target.block.address; });
  if (after == targets_.begin()) return nullptr;
  return address - after[-1].block.address < after[-1].block.size ? &after[-1] : nullptr;
}

bool Targets::are_found() const {
  return std::ranges::all_of(
      targets_, [](const Target& target) { return target.node != kNoNode || !target.is_live(); });
}

bool Targets::give_up_if_few() {
  constexpr Bytes kFew = 8 * kMiB;
  constexpr Bytes kPartsOfAll = 50;
  const auto is_missed = [](const Target& target) {
    return target.node == kNoNode && target.is_live();
  };
  Bytes all = 0;
  Bytes missed = 0;
  for (const Target& target : targets_) {
    all += target.weight;
    if (is_missed(target)) missed += target.weight;
  }
  if (targets_.empty() || missed > std::min(kFew, all / kPartsOfAll)) return false;
  std::erase_if(targets_, is_missed);
  return true;
}

}  // namespace memwhy::graph
