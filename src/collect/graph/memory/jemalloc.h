// The tables of a jemalloc, from 5.3 on, that a library has linked in and not stripped. Polars has.
//
// jemalloc cuts its mappings into extents. One is free, or one large block, or a slab of equal
// small blocks. A radix tree leads from the first and last page of each extent, and from every page
// of a slab, to its record.
#pragma once

#include <optional>
#include <vector>

#include "collect/graph/memory/process.h"

namespace memwhy::graph {

// The first word of a thread's cache, which still points at many blocks that it has handed out.
inline constexpr uint64_t kStartOfJemallocCache = 0x7a7a'7a7a'7a7a'7a7a;

class Jemalloc {
 public:
  struct Extent {
    Range pages;
    Address first_block = 0;  // A large block starts a little way into its first page.
    uint64_t block_size = 0;  // 0 if it is free.
    Address free_bits = 0;    // Of a slab.
  };

  Jemalloc(Memory& memory, Address tree, Address size_classes)
      : memory_(&memory), tree_(tree), size_classes_(size_classes) {}

  // Empty for an inner page of what is no slab.
  [[nodiscard]] std::optional<Extent> extent_at(Address address) const;

  // The block in use that an address lies in, if any. One in a thread's cache counts as in use.
  [[nodiscard]] Block block_around(Address address, const Extent& extent) const;
  [[nodiscard]] Block block_around(Address address) const;

  // By a new reading.
  [[nodiscard]] bool is_still_in_use(Block block) const;

 private:
  [[nodiscard]] Address entry_for(Address address) const;

  Memory* memory_;
  Address tree_;
  Address size_classes_;
};

std::vector<Jemalloc> find_jemallocs(Process& process, Memory& memory);

}  // namespace memwhy::graph
