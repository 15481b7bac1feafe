// What is known about each chunk of a shard. A page is live, cached (free, and presumed resident),
// or neither, and then it reads as zeros.
#pragma once

#include <cstdint>

#include "injected/heap/core/table.h"
#include "injected/heap/core/units.h"

namespace memwhy::heap {

// One bit for each page of a chunk. Its arguments are counted from the start of the shard.
class PageSet {
 public:
  void add(Pages pages) { assign(pages, true); }
  void remove(Pages pages) { assign(pages, false); }
  [[nodiscard]] uint32_t count() const { return count_; }

  // The first unbroken run among `pages`, or an empty one.
  [[nodiscard]] Pages first_run(Pages pages) const {
    const uint32_t begin = find(pages, true);
    return {begin, find({begin, pages.end}, false)};
  }

 private:
  void assign(Pages pages, bool value);
  [[nodiscard]] uint32_t find(Pages pages, bool value) const;

  uint64_t words_[kChunkPages / 64];
  uint32_t count_;
};

enum class Backing : uint8_t {
  kUnmapped,
  kHuge,     // Advised for huge pages.
  kPlain,    // As the system would have it.
  kInterim,  // Small pages for now. It is unmapped once empty, to make way for a huge page.
  kSplit,    // The same, and advised against huge pages.
};

// A chunk's pages, as L (live), c (cached) or . (neither):
//
//   LLLLLLLL   full            in no list
//   LLLccc..   partly cached   evicting from it splits its huge page
//   cccccc..   spare           it can be unmapped, or moved whole under a new block
struct Chunk {
  PageSet cached;
  uint32_t live;
  uint32_t origin;  // Chunks that were moved together share one. The others have 0.
  uint32_t older;
  uint32_t newer;
  Backing backing;
  bool lazily_freed;

  [[nodiscard]] bool is_spare() const { return live == 0 && cached.count() != 0; }

  // Whether the kernel holds two neighbours in one mapping.
  [[nodiscard]] bool continues(const Chunk& other) const {
    return backing == other.backing && origin == other.origin;
  }
};

// Over the chunks of one shard.
struct ChunkTotals {
  int64_t live = 0;      // Bytes.
  int64_t cached = 0;    // Bytes.
  int64_t mappings = 0;  // As the kernel counts them.
};

class ChunkTable {
 public:
  void open(kernel::Range room) { rows_.open(room); }
  [[nodiscard]] bool cover(Chunks chunks) { return rows_.grow_to(chunks.end + 1); }

  const Chunk& operator[](uint32_t index) const { return rows_[index]; }

  // Every change goes through here, and makes the chunk the newest of its list.
  template <typename Change>
  void change(uint32_t index, Change apply) {
    if (List* list = list_of(rows_[index])) list->remove(rows_, index);
    count(index, -1);
    apply(rows_[index]);
    count(index, 1);
    if (List* list = list_of(rows_[index])) list->add(rows_, index);
  }
  void mark_lazily_freed(uint32_t index) { rows_[index].lazily_freed = true; }

  [[nodiscard]] const List& spare() const { return spare_; }
  [[nodiscard]] const List& partly_cached() const { return partly_cached_; }
  [[nodiscard]] const ChunkTotals& totals() const { return totals_; }

 private:
  List* list_of(const Chunk& chunk) {
    if (chunk.cached.count() == 0) return nullptr;
    return chunk.live == 0 ? &spare_ : &partly_cached_;
  }
  [[nodiscard]] bool starts_mapping(uint32_t index) const {
    return rows_[index].backing != Backing::kUnmapped && !rows_[index].continues(rows_[index - 1]);
  }
  void count(uint32_t index, int64_t sign) {
    const int64_t page = sign * static_cast<int64_t>(kPageSize);
    totals_.live += page * rows_[index].live;
    totals_.cached += page * rows_[index].cached.count();
    totals_.mappings += (starts_mapping(index) ? sign : 0) + (starts_mapping(index + 1) ? sign : 0);
  }

  Table<Chunk> rows_;
  List spare_;
  List partly_cached_;
  ChunkTotals totals_;
};

}  // namespace memwhy::heap
