// The memory behind a shard's addresses: maps, moves and gives back chunks.
#pragma once

#include <cstdint>

#include "injected/heap/core/chunk_table.h"
#include "injected/heap/core/cleared_chunks.h"
#include "injected/heap/core/kernel.h"
#include "injected/heap/core/units.h"

namespace memwhy::heap {

// Bytes of cache to give back.
struct Excess {
  int64_t bytes = 0;
  int64_t urgent = 0;  // Those that are worth splitting a huge page for.
};

class PageStore {
 public:
  void open(uintptr_t base, kernel::Range table);

  // To use pages: `pin` them, `map` each run of unmapped chunks, `refill` or `set_backing` that,
  // and `uncache` them.
  [[nodiscard]] bool pin(Pages pages);
  [[nodiscard]] Chunks first_unmapped(Chunks among) const;
  [[nodiscard]] kernel::Mapped map(Chunks chunks) const { return kernel::map(range(chunks)); }
  // Moves spare chunks to the start of `unfilled`, and takes those off it. False if the rest has
  // been lost, and is unmapped again.
  [[nodiscard]] bool refill(Chunks& unfilled, PageStore& donor);
  void set_backing(Chunks chunks, Backing backing);
  // Puts cleared chunks in the place of those new ones that are to have huge pages. False if one
  // has been lost.
  [[nodiscard]] bool take_cleared(Chunks chunks, ClearedChunks& cleared);
  // Returns the span outside which they are zeros. With `drop`, they all are.
  Pages uncache(Pages pages, bool drop);

  // The pages join the cache if they were `used`.
  void unpin(Pages pages, bool used);

  void release_spare(Chunks among);
  // Gives back the oldest cached pages.
  void evict(Excess excess);
  void evict_all() { evict({totals().cached, totals().cached}); }
  void free_spare_lazily();

  template <size_t UnitSize>
  [[nodiscard]] kernel::Range range(Span<UnitSize> span) const {
    return {base_ + span.offset(), span.bytes()};
  }
  [[nodiscard]] const ChunkTotals& totals() const { return chunks_.totals(); }
  [[nodiscard]] bool has_spare() const { return !chunks_.spare().empty(); }

  // While it is set, nothing is done that would split one of the kernel's mappings.
  bool short_of_mappings = false;
  // While it is set, chunks with small pages are worth caching.
  bool keeps_small_pages = false;

 private:
  [[nodiscard]] Chunks spare_around(uint32_t index, uint32_t most, bool one_mapping) const;
  [[nodiscard]] uint32_t emptiest_of_oldest() const;
  void release(Chunks chunks);
  void evict_part(uint32_t index);

  uintptr_t base_ = 0;
  ChunkTable chunks_;
  uint32_t moves_ = 0;
};

}  // namespace memwhy::heap
