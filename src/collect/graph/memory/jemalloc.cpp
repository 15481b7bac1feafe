#include "collect/graph/memory/jemalloc.h"

#include <algorithm>

namespace memwhy::graph {
namespace {

// The tree has two levels, each indexed by so many bits of a page's number.
constexpr int kLevelBits = 18;
constexpr uint64_t kLevelBytes = uint64_t{8} << kLevelBits;

// An entry has the size class above the record's address, and these below it.
constexpr uint64_t kIsSlab = 1;
constexpr uint64_t kState = 7 << 2;  // 0 while it is in use.
constexpr uint64_t kRecord = (uint64_t{1} << 48) - 128;

constexpr uint64_t kFreeBits = 64;  // Their offset in a slab's record.
constexpr uint64_t kMostInSlab = 512;

}  // namespace

Address Jemalloc::entry_for(Address address) const {
  const uint64_t page = address / kPage;
  if (page >> 2 * kLevelBits != 0) return 0;
  const Address leaf = memory_->load(tree_ + 8 * (page >> kLevelBits));
  return leaf == 0 ? 0 : leaf + 8 * page % kLevelBytes;
}

std::optional<Jemalloc::Extent> Jemalloc::extent_at(Address address) const {
  const uint64_t entry = memory_->load(entry_for(address));
  const Address record = entry & kRecord;
  if (record == 0) return std::nullopt;
  const auto [start, size] = memory_->load<std::array<uint64_t, 2>>(record + 8);
  const Address begin = start / kPage * kPage;
  Extent extent{{begin, begin + size / kPage * kPage}, start};
  if (!extent.pages.contains(address)) return std::nullopt;
  if ((entry & kState) != 0) return extent;
  extent.block_size = extent.pages.end - start;
  if ((entry & kIsSlab) != 0) {
    extent.block_size = memory_->load(size_classes_ + 8 * (entry >> 48));
    extent.free_bits = record + kFreeBits;
  }
  return extent;
}

Block Jemalloc::block_around(Address address, const Extent& extent) const {
  if (extent.block_size == 0) return {};
  if (extent.free_bits == 0) return {extent.first_block, extent.block_size};
  const uint64_t index = (address - extent.first_block) / extent.block_size;
  if (index >= kMostInSlab || (memory_->load(extent.free_bits + index / 64 * 8) >> index % 64 & 1))
    return {};
  return {extent.first_block + index * extent.block_size, extent.block_size};
}

Block Jemalloc::block_around(Address address) const {
  const std::optional<Extent> extent = extent_at(address);
  return extent ? block_around(address, *extent) : Block{};
}

bool Jemalloc::is_still_in_use(Block block) const {
  const Address entry = entry_for(block.address);
  memory_->expire({entry, entry + 8});
  const Address record = memory_->load(entry) & kRecord;
  memory_->expire({record, record + 2 * kFreeBits});
  const Block now = block_around(block.address);
  return now.address == block.address && now.size == block.size;
}

// The top level of the tree ends its variable, which is too large for most libraries to have.
std::vector<Jemalloc> find_jemallocs(Process& process, Memory& memory) {
  const auto is_large = [](Range range) { return range.end - range.begin > kLevelBytes; };
  std::vector<Jemalloc> found;
  for (const Library& library : process.libraries()) {
    if (std::ranges::none_of(library.variables, is_large)) continue;
    const DataSymbols& symbols = process.symbols_of(library);
    const auto [map, size] = symbols.variable_ending_in("je_arena_emap_global");
    if (size < kLevelBytes) continue;
    const Address size_classes = symbols.variable_ending_in("je_sz_index2size_tab").first;
    if (size_classes != 0) found.emplace_back(memory, map + size - kLevelBytes, size_classes);
  }
  return found;
}

}  // namespace memwhy::graph
