#include "injected/heap/core/extents.h"

#include <bit>

namespace memwhy::heap {

bool Extents::open(kernel::Range table, Pages all) {
  rows_.open(table);
  if (!has_spare_row()) return false;
  rows_[++last_id_].pages = all;
  bin(last_id_);
  return true;
}

Extents::Id Extents::take(uint32_t count) {
  const Id id = best_fit(count);
  if (id == 0 || !has_spare_row()) return 0;
  unbin(id);
  cut(id, count);
  return id;
}

void Extents::give_back(Id id) {
  if (is_free(rows_[id].above)) {
    unbin(rows_[id].above);
    absorb_above(id);
  }
  if (is_free(rows_[id].below)) {
    id = rows_[id].below;
    unbin(id);
    absorb_above(id);
  }
  bin(id);
}

bool Extents::resize(Id id, uint32_t count) {
  const Id above = rows_[id].above;
  const uint32_t room = pages(id).count() + (is_free(above) ? pages(above).count() : 0);
  if (count > room || !has_spare_row()) return false;
  if (is_free(above)) {
    unbin(above);
    absorb_above(id);
  }
  cut(id, count);
  return true;
}

Extents::Id Extents::best_fit(uint32_t count) const {
  const uint32_t own = class_of(count);
  if (const Id id = best_in(own, count)) return id;
  for (uint32_t bin = own + 1; bin < kBins; bin = bin / 64 * 64 + 64) {
    if (const uint64_t rest = occupied_[bin / 64] >> bin % 64)
      return best_in(bin + std::countr_zero(rest), count);
  }
  return 0;
}

// The newest first, as its pages are the likeliest to be in the processor's cache.
Extents::Id Extents::best_in(uint32_t bin, uint32_t count) const {
  constexpr int kMostLooks = 16;
  Id best = 0;
  Id id = bins_[bin].newest;
  for (int looks = 0; id != 0 && looks < kMostLooks; id = rows_[id].older, ++looks) {
    const uint32_t size = pages(id).count();
    if (size == count) return id;
    if (size > count && (best == 0 || size < pages(best).count())) best = id;
  }
  return best;
}

void Extents::bin(Id id) {
  const uint32_t bin = class_of(pages(id).count());
  rows_[id].state = State::kFree;
  bins_[bin].add(rows_, id);
  occupied_[bin / 64] |= uint64_t{1} << bin % 64;
}

void Extents::unbin(Id id) {
  const uint32_t bin = class_of(pages(id).count());
  rows_[id].state = State::kTaken;
  bins_[bin].remove(rows_, id);
  if (bins_[bin].empty()) occupied_[bin / 64] &= ~(uint64_t{1} << bin % 64);
}

// Frees all but its first pages. What lies above it must not be free.
void Extents::cut(Id id, uint32_t count) {
  Row& row = rows_[id];
  if (row.pages.count() == count) return;
  const Id rest = unused_.empty() ? ++last_id_ : unused_.newest;
  if (!unused_.empty()) unused_.remove(rows_, rest);
  rows_[rest] = {
      .pages = {row.pages.begin + count, row.pages.end}, .below = id, .above = row.above};
  rows_[row.above].below = rest;
  row.above = rest;
  row.pages.end = row.pages.begin + count;
  bin(rest);
}

void Extents::absorb_above(Id id) {
  Row& row = rows_[id];
  const Id gone = row.above;
  row.pages.end = rows_[gone].pages.end;
  row.above = rows_[gone].above;
  rows_[row.above].below = id;
  rows_[gone].state = State::kUnused;
  unused_.add(rows_, gone);
}

}  // namespace memwhy::heap
