#pragma once

#include <cstdint>

#include "injected/heap/core/kernel.h"
#include "injected/heap/core/units.h"

namespace memwhy::heap {

// An array at a fixed address, which is mapped as it grows. New rows are all zeros.
template <typename Row>
class Table {
 public:
  void open(kernel::Range room) { room_ = room; }

  [[nodiscard]] bool grow_to(size_t rows) {
    if (rows * sizeof(Row) <= mapped_) return true;
    const size_t wanted = round_up(rows * sizeof(Row), 16 * kPageSize);
    if (wanted > room_.size ||
        kernel::map({room_.address + mapped_, wanted - mapped_}) != kernel::Mapped::kYes) {
      return false;
    }
    mapped_ = wanted;
    return true;
  }

  Row& operator[](size_t index) const { return reinterpret_cast<Row*>(room_.address)[index]; }

 private:
  kernel::Range room_{};
  size_t mapped_ = 0;
};

// A doubly linked list of a table's rows, by their `older` and `newer`. Row 0 is in no list.
struct List {
  uint32_t oldest = 0;
  uint32_t newest = 0;

  [[nodiscard]] bool empty() const { return oldest == 0; }

  template <typename Row>
  void add(const Table<Row>& rows, uint32_t index) {
    rows[index].older = newest;
    rows[index].newer = 0;
    (newest != 0 ? rows[newest].newer : oldest) = index;
    newest = index;
  }

  template <typename Row>
  void remove(const Table<Row>& rows, uint32_t index) {
    const Row& row = rows[index];
    (row.older != 0 ? rows[row.older].newer : oldest) = row.newer;
    (row.newer != 0 ? rows[row.newer].older : newest) = row.older;
  }
};

}  // namespace memwhy::heap
