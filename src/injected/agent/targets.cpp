#include "injected/agent/targets.h"

#include <sys/mman.h>

#include <algorithm>

namespace memwhy::agent {
namespace {

using protocol::Block;
using protocol::BlockKind;

constexpr uint64_t kSlice = 4 << 20;
constexpr uint64_t kPoolSize = 64 << 20;

// A large private mapping is taken for some library's pool. Others are known by their stacks.
bool is_pool(const protocol::SearchRequest& request, const Block& block) {
  const std::span pools(request.pools, std::min(request.pool_count, protocol::kMaxSearchPools));
  return (block.kind == BlockKind::kAnonymousMapping && block.size >= kPoolSize) ||
         (block.size >= kSlice && std::ranges::binary_search(pools, block.stack));
}

template <typename Visit>
void for_each_requested(const protocol::Tables& tables, uint64_t born_before_ns, Visit visit) {
  const protocol::SearchRequest& request = tables.control.search;
  const std::span stacks(request.stacks, std::min(request.stack_count, protocol::kMaxSearchStacks));
  const uint32_t slots = std::min(tables.header.sample_slots_used.load(), protocol::kMaxSamples);
  for (const protocol::Sample& sample : std::span(tables.samples, slots)) {
    Block block{};
    // An arena holds anyone's objects, so a path into it would say nothing.
    if (sample.read(block) && block.kind != BlockKind::kArena &&
        block.kind != BlockKind::kUnsampledArena && block.born_ns < born_before_ns &&
        std::ranges::binary_search(stacks, block.stack)) {
      visit(block);
    }
  }
}

}  // namespace

Targets::Targets(const protocol::Tables& tables, uint64_t born_before_ns) {
  uint32_t available = 0;
  for_each_requested(tables, born_before_ns, [&](const Block&) { ++available; });
  const uint32_t stride = available / protocol::kMaxSearchTargets + 1;
  uint32_t seen = 0;
  for_each_requested(tables, born_before_ns, [&](Block block) {
    if (seen++ % stride != 0) return;
    block.weight *= stride;
    return is_pool(tables.control.search, block) ? add_slices(block) : add(block);
  });
  std::ranges::sort(targets_, targets_ + count_, {}, &Target::begin);
}

void Targets::add(const Block& block) {
  if (count_ == protocol::kMaxSearchTargets) return;
  const uintptr_t end = block.address + std::max<uint64_t>(block.size, 1);
  targets_[count_++] = {block.address, end, block.weight, 0, block.stack, kNoNode};
  lowest_ = std::min(lowest_, block.address);
  highest_ = std::max(highest_, end);
  const uintptr_t first = block.address >> kGranuleBits;
  for (uintptr_t granule = first;
       granule <= (end - 1) >> kGranuleBits && granule - first < kFilterBits; ++granule) {
    filter_[granule % kFilterBits / 64] |= uint64_t{1} << granule % 64;
  }
}

// A pool has many owners. Its resident slices can vote.
void Targets::add_slices(const Block& block) {
  constexpr uint64_t kMostSlices = 4096;
  for (uint64_t at = 0; at < std::min(block.size / kSlice, kMostSlices); ++at) {
    Block slice = block;
    slice.address += at * kSlice;
    unsigned char pages[kSlice / 4096];
    if (mincore(reinterpret_cast<void*>(slice.address / 4096 * 4096), kSlice, pages) != 0) return;
    slice.size = kSlice;
    slice.weight =
        4096 * std::ranges::count_if(pages, [](unsigned char page) { return (page & 1) != 0; });
    if (slice.weight >= kSlice / 8) add(slice);
  }
}

Targets::Target* Targets::look_up(uintptr_t address) {
  Target* after =
      std::ranges::upper_bound(targets_, targets_ + count_, address, {}, &Target::begin);
  return after != targets_ && address < after[-1].end && after[-1].node == kNoNode ? after - 1
                                                                                   : nullptr;
}

void Targets::mark_found(Target& target, uint32_t node, uint64_t viewed) {
  target.node = node;
  target.viewed = viewed;
  ++found_;
}

}  // namespace memwhy::agent
