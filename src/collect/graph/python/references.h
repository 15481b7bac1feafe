// Lists what an object, a frame or a native block refers to. It does the work of tp_traverse from
// outside: by layout for the known types, and by looking at each field for the rest.
#pragma once

#include "collect/graph/frameworks/classes.h"
#include "collect/graph/python/python.h"
#include "collect/graph/reference.h"
#include "collect/graph/targets.h"

namespace memwhy::graph {

class ReferenceReader {
 public:
  // A container has `batch_size` of its items listed at a time.
  ReferenceReader(Python& python, Targets& targets, uint64_t batch_size);

  // Each appends to `out`. The first is true if the object has items beyond this batch.
  bool of_object(Address object, const Type& type, uint64_t batch, References& out);
  void of_frame(Address frame, References& out);
  void of_block(Block block, References& out);

  // For one word of native memory. False if it is no pointer.
  bool of_word(Address slot, References& out);

  // Those that `of_block` has met.
  [[nodiscard]] const std::vector<Block>& arenas() const { return arenas_; }

 private:
  struct Items {
    Address first = 0;
    uint64_t count = 0;
  };

  bool add_contents(Address object, const Type& type, uint64_t batch, References& out);
  bool add_items(Items items, uint64_t batch, References& out, uint64_t stride = 8);
  bool add_entries(const Entries& entries, uint64_t batch, References& out);
  bool add_deque(Address deque, uint64_t batch, References& out);
  bool add_array(Address object, uint64_t batch, References& out);
  void add_attributes(Address object, const Type& type, References& out);
  void add_fields(Address object, const Type& type, Range offsets, References& out);
  void add_words(Range range, ClassRole role, bool may_have_vectors, References& out);
  void add_payload(Address data, uint64_t size, References& out);
  void note_arenas(Block allocator, ClassRole role);
  Range unknown_fields(Address object, const Type& type);

  Python& python_;
  Memory& memory_;
  Targets& targets_;
  uint64_t batch_size_;
  std::vector<Range> stale_tables_;
  std::vector<Block> arenas_;
};

}  // namespace memwhy::graph
