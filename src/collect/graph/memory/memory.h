// Reads a process that keeps running. Anything read may be torn, stale or hostile, and what cannot
// be read is zero. It never touches a device, a shared mapping or a data file, and brings no page
// of a heap into memory.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <string>
#include <vector>

#include "collect/graph/memory/page_source.h"

namespace memwhy::graph {

struct Range {
  Address begin = 0;
  Address end = 0;

  [[nodiscard]] bool contains(Address address) const { return begin <= address && address < end; }
};

struct Block {
  Address address = 0;
  uint64_t size = 0;

  explicit operator bool() const { return size != 0; }
};

class Memory {
 public:
  enum class Region : uint8_t { kNone, kHeap, kStack, kLibrary, kLibraryData };
  struct Area : Range {
    Region region = Region::kNone;
  };

  explicit Memory(PageSource& source);

  template <typename Value = uint64_t>
  Value load(Address address) {
    Value value;
    const uint64_t offset = address % kPage;
    if (offset + sizeof value > kPage) [[unlikely]] {
      read(address, &value, sizeof value);
    } else {
      std::memcpy(&value, page_at(address - offset) + offset, sizeof value);
    }
    return value;
  }
  void read(Address address, void* into, size_t size);
  std::string text(Address address, size_t longest);

  // kNone for an address that is not aligned to a word.
  Region region_of(Address address) {
    if (address < 0x10000 || !machine::is_user_address(address) || address % 8 != 0)
      return Region::kNone;
    Area& recent = recent_areas_[(address >> 20) % recent_areas_.size()];
    if (!recent.contains(address)) recent = area_of(address);
    return recent.region;
  }
  bool is_heap(Address address) { return region_of(address) == Region::kHeap; }
  bool is_readable(Address address) { return region_of(address) != Region::kNone; }
  // The mapping, or else the gap between two.
  [[nodiscard]] Area area_of(Address address) const;
  [[nodiscard]] const std::vector<Area>& areas() const { return areas_; }
  [[nodiscard]] const std::vector<proc::Mapping>& mappings() const { return mappings_; }

  // For an address that must be valid: it may lie in a mapping that is newer than our list.
  void expect(Address address);

  bool is_resident(Address address);
  // The share of a range's pages that are in memory or in swap.
  double resident_share(Range range);

  [[nodiscard]] bool has_page_of(Address address) const {
    return tags_[address / kPage % kCachedPages].address == address / kPage * kPage;
  }
  [[nodiscard]] size_t bytes() const { return std::min<size_t>(fetches_, kCachedPages) * kPage; }
  [[nodiscard]] uint64_t fetches() const { return fetches_; }

  // From now on, each page is read anew.
  void expire() { ++epoch_; }
  void expire(Range range);
  // Only those that were read before the page of `head`, which says what they hold.
  void expire_before(Address head, Range range);

  [[nodiscard]] bool has_ended() const { return source_.has_ended(); }
  [[nodiscard]] bool has_skipped_swap() const { return has_skipped_swap_; }

 private:
  struct Tag {
    Address address = 0;
    uint64_t epoch = 0;
    uint64_t fetch = 0;  // How many came before it.
  };
  struct Chunk : Tag {
    PageSource::Residency pages;
  };
  static constexpr size_t kCachedPages = 4093;
  using Page = std::array<std::byte, kPage>;

  const std::byte* page_at(Address page) {
    const size_t slot = page / kPage % kCachedPages;
    if (tags_[slot].address != page || tags_[slot].epoch != epoch_) [[unlikely]] {
      fetch(page, slot);
    }
    return pages_[slot].data();
  }
  void fetch(Address page, size_t slot);
  void expire(Range range, uint64_t before_fetch);
  void list_areas();
  const PageSource::Residency& residency_around(Address address, bool must_be_fresh);

  PageSource& source_;
  uint64_t epoch_ = 1;
  std::vector<proc::Mapping> mappings_;
  std::vector<Area> areas_;
  std::vector<Area> recent_areas_{1024};  // By megabyte.
  std::vector<Tag> tags_{kCachedPages};
  // Not cleared, so that a small process costs only the pages that it fills.
  std::unique_ptr<Page[]> pages_ = std::make_unique_for_overwrite<Page[]>(kCachedPages);
  std::vector<Chunk> chunks_{2048};
  uint64_t fetches_ = 0;
  int listings_ = 0;
  bool has_skipped_swap_ = false;
};

}  // namespace memwhy::graph
