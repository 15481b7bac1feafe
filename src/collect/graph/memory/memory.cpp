#include "collect/graph/memory/memory.h"

#include <algorithm>
#include <set>
#include <string_view>

namespace memwhy::graph {
namespace {

using Region = Memory::Region;

constexpr uint64_t kArena = 64 << 20;
constexpr uint64_t kMostGrowth = 1 << 30;

Region region_for(const proc::Mapping& mapping, const std::set<std::string_view>& libraries) {
  const std::string& path = mapping.path;
  if (!mapping.permissions.starts_with('r') || path.starts_with("/dev/")) return Region::kNone;
  // .NET keeps its types in a shared mapping that no other process has.
  if (path.starts_with("/memfd:doublemapper")) return Region::kLibraryData;
  if (!mapping.permissions.ends_with('p')) return Region::kNone;
  const bool is_writable = mapping.permissions.starts_with("rw");
  if (path.starts_with("[stack")) return Region::kStack;
  if (path.empty() || path == "[heap]" || path.starts_with("[anon"))
    return is_writable ? Region::kHeap : Region::kNone;
  if (!path.starts_with('/') || !libraries.contains(path)) return Region::kNone;
  return is_writable ? Region::kLibraryData : Region::kLibrary;
}

}  // namespace

Memory::Memory(PageSource& source) : source_(source) { list_areas(); }

void Memory::list_areas() {
  ++listings_;
  mappings_ = source_.mappings();
  std::set<std::string_view> libraries;
  for (const proc::Mapping& mapping : mappings_) {
    if (mapping.permissions.find('x') != std::string::npos) libraries.insert(mapping.path);
  }
  areas_.clear();
  bool follows_first_heap = false;
  for (const proc::Mapping& mapping : mappings_) {
    // The list is not read at one instant, so its entries can overlap.
    const Address begin = std::max(mapping.begin, areas_.empty() ? 0 : areas_.back().end);
    if (begin >= mapping.end) continue;
    Region region = region_for(mapping, libraries);
    // The newest objects lie where a heap has grown since this list was read. glibc's first heap
    // grows into the gap after it, and the others into what they have reserved.
    if (follows_first_heap) areas_.back().end = std::min(begin, areas_.back().end + kMostGrowth);
    follows_first_heap = mapping.path == "[heap]";
    const bool is_reserve = mapping.permissions == "---p" && mapping.path.empty() &&
                            mapping.end % kArena == 0 && mapping.end - begin < kArena;
    if (is_reserve) region = Region::kHeap;
    areas_.push_back({{begin, mapping.end}, region});
  }
  std::ranges::fill(recent_areas_, Area{});
}

Memory::Area Memory::area_of(Address address) const {
  const auto next = std::ranges::upper_bound(areas_, address, {}, &Area::end);
  if (next != areas_.end() && next->contains(address)) return *next;
  return {{next == areas_.begin() ? 0 : next[-1].end, next == areas_.end() ? ~0UL : next->begin}};
}

void Memory::expect(Address address) {
  constexpr int kMostListings = 100;
  if (is_readable(address & ~Address{7}) || !machine::is_user_address(address) ||
      listings_ == kMostListings)
    return;
  list_areas();
  expire();
}

void Memory::expire(Range range) { expire(range, fetches_); }

void Memory::expire_before(Address head, Range range) {
  expire(range, has_page_of(head) ? tags_[head / kPage % kCachedPages].fetch : fetches_);
}

void Memory::expire(Range range, uint64_t before_fetch) {
  const uint64_t pages = std::min((range.end - range.begin) / kPage + 2, kCachedPages);
  for (uint64_t page = range.begin / kPage; page < range.begin / kPage + pages; ++page) {
    if (Tag& tag = tags_[page % kCachedPages]; tag.fetch < before_fetch) tag.epoch = 0;
  }
}

const PageSource::Residency& Memory::residency_around(Address address, bool must_be_fresh) {
  const Address begin = address / kChunk * kChunk;
  Chunk& chunk = chunks_[address / kChunk % chunks_.size()];
  if (chunk.address != begin || chunk.epoch == 0 || (must_be_fresh && chunk.epoch != epoch_))
    chunk = {{begin, epoch_}, source_.residency(begin)};
  return chunk.pages;
}

bool Memory::is_resident(Address address) {
  const size_t page = address % kChunk / kPage;
  return residency_around(address, false).present[page] ||
         residency_around(address, true).present[page];
}

double Memory::resident_share(Range range) {
  // A huge block is judged by evenly spread chunks.
  constexpr uint64_t kMostChunks = 64;
  const uint64_t stride = ((range.end - range.begin) / kChunk / kMostChunks + 1) * kChunk;
  uint64_t all = 0;
  uint64_t resident = 0;
  for (Address chunk = range.begin / kChunk * kChunk; chunk < range.end; chunk += stride) {
    const auto& [present, swapped] = residency_around(chunk, false);
    const Address end = std::min(range.end, chunk + kChunk);
    for (Address at = std::max(range.begin / kPage * kPage, chunk); at < end; at += kPage, ++all)
      resident += present[at % kChunk / kPage] || swapped[at % kChunk / kPage] ? 1 : 0;
  }
  return all == 0 ? 0 : static_cast<double>(resident) / static_cast<double>(all);
}

// The names of types lie in libraries' constant pages, which a forked child has not mapped in yet.
// Those are in the page cache already, so reading them costs the job nothing.
void Memory::fetch(Address page, size_t slot) {
  tags_[slot] = {page, epoch_, fetches_++};
  const Region region = region_of(page);
  const bool may_read =
      region == Region::kLibrary || (region != Region::kNone && is_resident(page));
  if (may_read && source_.read(page, pages_[slot].data())) return;
  pages_[slot].fill({});
  if (region != Region::kNone && !may_read)
    has_skipped_swap_ |= residency_around(page, false).swapped[page % kChunk / kPage];
}

void Memory::read(Address address, void* into, size_t size) {
  for (auto* out = static_cast<std::byte*>(into); size > 0;) {
    const uint64_t offset = address % kPage;
    const size_t part = std::min<size_t>(size, kPage - offset);
    std::memcpy(out, page_at(address - offset) + offset, part);
    address += part;
    out += part;
    size -= part;
  }
}

std::string Memory::text(Address address, size_t longest) {
  std::string text;
  while (text.size() < longest) {
    const char letter = load<char>(address + text.size());
    if (letter == '\0') break;
    text += letter;
  }
  return text;
}

}  // namespace memwhy::graph
