#include "collect/sample_source.h"

#include <algorithm>

#include "common/machine/memory.h"

namespace memwhy {
namespace {

using protocol::BlockKind;

constexpr size_t kMostSamples = 1024;
constexpr uint64_t kLargestBlock = uint64_t{1} << 46;
constexpr uint64_t kLeastPool = 4 << 20;
constexpr uint64_t kLeastUnknownPool = 64 << 20;  // A large private mapping is taken for one.

// Each gets a chance by its weight, so that a few large blocks are not lost among many small.
std::vector<graph::Sample> thinned(std::vector<graph::Sample> all) {
  if (all.size() <= kMostSamples) return all;
  Bytes total = 0;
  for (const graph::Sample& sample : all) total += std::min(sample.weight, kGiB);
  const Bytes stride = total / Bytes{kMostSamples} + 1;
  std::vector<graph::Sample> chosen;
  for (Bytes owed = 0; graph::Sample & sample : all) {
    if (sample.weight < stride) {
      owed += sample.weight;
      if (owed < stride) continue;
      sample.weight = stride;
      owed -= stride;
    }
    chosen.push_back(std::move(sample));
  }
  return chosen;
}

}  // namespace

std::vector<graph::Sample> SampleSource::operator()() const {
  std::vector<graph::Sample> all;
  const uint32_t slots = std::min(tables->header.sample_slots_used.load(), protocol::kMaxSamples);
  for (uint32_t slot = 1; slot < slots; ++slot) {
    protocol::Block block{};
    if (!tables->samples[slot].read(block) || !stacks.contains(block.stack)) continue;
    // An arena holds anyone's objects, so a path into it would say nothing.
    if (block.kind == BlockKind::kArena || block.kind == BlockKind::kUnsampledArena ||
        !machine::is_user_address(block.address) ||
        std::max(block.size, block.weight) > kLargestBlock)
      continue;
    const StackId stack = stacks.at(block.stack);
    const bool is_pool =
        (block.size >= kLeastPool && pools.contains(stack)) ||
        (block.size >= kLeastUnknownPool && block.kind == BlockKind::kAnonymousMapping);
    const auto is_live = [shared = tables, slot, born_ns = block.born_ns] {
      protocol::Block now{};
      return shared->samples[slot].read(now) && now.born_ns == born_ns;
    };
    all.push_back({{block.address, block.size},
                   static_cast<Bytes>(block.weight),
                   stack,
                   block.kind <= BlockKind::kSmallObject,
                   is_pool,
                   is_live});
  }
  return thinned(std::move(all));
}

}  // namespace memwhy
