#include "collect/graph/pools.h"

#include <algorithm>

#include "collect/graph/frameworks/bfc_arena.h"

namespace memwhy::graph {
namespace {

constexpr Bytes kMostSamples = 1024;
constexpr uint64_t kLeastRegion = kMiB;

bool may_be_region(const Sample& sample) { return sample.block.size >= kLeastRegion; }

class Divider {
 public:
  Divider(Memory& memory, Bytes total) : memory_(memory), stride_(total / kMostSamples + 1) {}

  // Each is false if the region is not one of these.
  bool divide(const Sample& region, const Jemalloc& jemalloc) {
    const Address end = region.block.address + region.block.size;
    if (!jemalloc.extent_at(region.block.address)) return false;
    result.idle.try_emplace(region.stack);
    for (Address at = region.block.address; at < end;) {
      // An extent that is being split or merged may be missing.
      const std::optional<Jemalloc::Extent> extent = jemalloc.extent_at(at);
      const Range pages{at, extent ? std::min(extent->pages.end, end) : at + kPage};
      at = pages.end;
      const Bytes weight = extent ? weight_of(pages) : 0;
      if (weight == 0) continue;
      const Address spot = pages.begin + scatter(pages.begin) % (pages.end - pages.begin);
      const Block block = jemalloc.block_around(spot, *extent);
      add({block, weight, region.stack, true, false,
           [jemalloc, block] { return jemalloc.is_still_in_use(block); }});
    }
    return true;
  }

  bool divide(const Sample& region, std::span<const Chunk> chunks) {
    const auto address = [](const Chunk& chunk) { return chunk.block.address; };
    const auto first = std::ranges::lower_bound(chunks, region.block.address, {}, address);
    const auto last =
        std::ranges::lower_bound(chunks, region.block.address + region.block.size, {}, address);
    uint64_t covered = 0;
    for (const Chunk& chunk : std::span(first, last)) covered += chunk.block.size;
    // The job may have changed the table while it was read.
    if (covered > region.block.size || covered + kPage < region.block.size) return false;
    result.idle.try_emplace(region.stack);
    for (const auto& [block, in_use] : std::span(first, last)) {
      if (const Bytes weight = weight_of({block.address, block.address + block.size}))
        add({{block.address, in_use}, weight, region.stack, false});
    }
    return true;
  }

  DividedSamples result;

 private:
  static uint64_t scatter(Address address) { return address * 0x9e3779b97f4a7c15 >> 32; }

  // Of the small parts, one in every so many bytes stands for them all, and the others weigh 0.
  Bytes weight_of(Range range) {
    const auto resident = static_cast<Bytes>(static_cast<double>(range.end - range.begin) *
                                             memory_.resident_share(range));
    if (resident >= stride_) return resident;
    owed_ += resident;
    if (owed_ < stride_) return 0;
    owed_ -= stride_;
    return stride_;
  }

  void add(Sample part) {
    if (part.block) {
      result.samples.push_back(std::move(part));
    } else {
      result.idle[part.stack] += part.weight;
    }
  }

  Memory& memory_;
  Bytes stride_;
  Bytes owed_ = 0;
};

}  // namespace

DividedSamples divide_pools(std::vector<Sample> samples, Memory& memory, const NativeHeap& heap,
                            std::span<const Block> arenas) {
  if (arenas.empty() && heap.jemallocs().empty()) return {std::move(samples)};
  std::vector<std::vector<Chunk>> tables;
  for (const Block arena : arenas) tables.push_back(chunks_of_arena(memory, arena));
  Bytes total = 0;
  for (const Sample& sample : samples) {
    const auto [address, size] = sample.block;
    total += static_cast<Bytes>(static_cast<double>(sample.weight) *
                                memory.resident_share({address, address + size}));
  }
  Divider divider(memory, total);
  std::vector<Sample> undivided;
  for (Sample& sample : samples) {
    const auto divides = [&](const auto& table) { return divider.divide(sample, table); };
    const bool is_divided =
        may_be_region(sample) &&
        (std::ranges::any_of(heap.jemallocs(), divides) || std::ranges::any_of(tables, divides));
    if (!is_divided) undivided.push_back(std::move(sample));
  }
  for (Sample& sample : undivided) {
    // The job may be just adding a region to its table. That is no one block, for one owner.
    sample.is_pool |= may_be_region(sample) && divider.result.idle.contains(sample.stack);
    divider.result.samples.push_back(std::move(sample));
  }
  return std::move(divider.result);
}

}  // namespace memwhy::graph
