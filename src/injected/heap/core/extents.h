// Which addresses of a shard are taken: best fit, with coalescing. It never touches them.
#pragma once

#include <cstdint>

#include "injected/heap/core/table.h"
#include "injected/heap/core/units.h"

namespace memwhy::heap {

// Each run of pages is a row, linked to its neighbours by address. Free rows are also listed in a
// bin by size. Giving back B merges it with both neighbours:
//
//   before   | A taken 16 | free 4 | B taken 32 | free 8 |
//   after    | A taken 16 | free 44                      |
class Extents {
 public:
  using Id = uint32_t;  // 0 is none.

  [[nodiscard]] bool open(kernel::Range table, Pages all);

  Id take(uint32_t count);
  void give_back(Id id);

  // Moves its end. It fails if the neighbour is in the way.
  [[nodiscard]] bool resize(Id id, uint32_t count);

  // Something that is not ours lies there, so it is never used again.
  void abandon(Id id) { rows_[id].state = State::kAbandoned; }

  [[nodiscard]] Pages pages(Id id) const { return rows_[id].pages; }
  [[nodiscard]] bool is_taken(Id id) const { return rows_[id].state == State::kTaken; }
  [[nodiscard]] Id last_id() const { return last_id_; }

 private:
  enum class State : uint8_t { kUnused, kFree, kTaken, kAbandoned };
  struct Row {
    Pages pages;
    Id below;
    Id above;
    Id older;
    Id newer;
    State state;
  };
  static constexpr uint32_t kBins = 448;

  [[nodiscard]] Id best_fit(uint32_t count) const;
  [[nodiscard]] Id best_in(uint32_t bin, uint32_t count) const;
  [[nodiscard]] bool is_free(Id id) const { return id != 0 && rows_[id].state == State::kFree; }
  [[nodiscard]] bool has_spare_row() { return !unused_.empty() || rows_.grow_to(last_id_ + 2); }
  void bin(Id id);
  void unbin(Id id);
  void cut(Id id, uint32_t count);
  void absorb_above(Id id);

  Table<Row> rows_;
  Id last_id_ = 0;
  List unused_;
  List bins_[kBins];
  uint64_t occupied_[kBins / 64] = {};
};

}  // namespace memwhy::heap
