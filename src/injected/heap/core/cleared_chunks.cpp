#include "injected/heap/core/cleared_chunks.h"

#include <bit>

namespace memwhy::heap {

void ClearedChunks::fill() {
  for (uint32_t place = 0; place < kPlaces; ++place) {
    const uint32_t bit = 1U << place;
    const kernel::Range chunk = range(place);
    if ((mapped_ & bit) != 0 || kernel::map(chunk) != kernel::Mapped::kYes) continue;
    mapped_ |= bit;
    kernel::prefer_huge_pages(chunk);
    for (size_t at = 0; at < chunk.size; at += kPageSize)
      *reinterpret_cast<volatile char*>(chunk.address + at) = 0;
    ready_ |= bit;
  }
}

void ClearedChunks::release() {
  if (ready_ == 0 || kernel::t_in_libc) return;
  const uint32_t owned = ready_.exchange(0);
  for (uint32_t place = 0; owned >> place != 0; ++place) {
    if ((owned >> place & 1) != 0 && kernel::unmap(range(place))) mapped_ &= ~(1U << place);
  }
}

uint32_t ClearedChunks::count() const { return std::popcount(ready_.load()); }

bool ClearedChunks::move_one(uintptr_t to) {
  uint32_t ready = ready_;
  while (ready != 0 && !ready_.compare_exchange_weak(ready, ready & (ready - 1))) continue;
  if (ready == 0) return false;
  const uint32_t place = std::countr_zero(ready);
  const bool has_moved = kernel::move(range(place), to);
  if (has_moved || kernel::unmap(range(place))) mapped_ &= ~(1U << place);
  return has_moved;
}

}  // namespace memwhy::heap
