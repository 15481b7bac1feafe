#include "injected/heap/core/chunk_table.h"

#include <bit>

namespace memwhy::heap {

void PageSet::assign(Pages pages, bool value) {
  for (uint32_t page = pages.begin; page < pages.end;) {
    const uint32_t width = std::min(pages.end - page, 64 - page % 64);
    const uint64_t mask = ~uint64_t{0} >> (64 - width) << page % 64;
    uint64_t& word = words_[page % kChunkPages / 64];
    const uint64_t flips = (value ? ~word : word) & mask;
    const uint32_t flipped = flips == mask ? width : std::popcount(flips);
    word ^= flips;
    count_ = value ? count_ + flipped : count_ - flipped;
    page += width;
  }
}

uint32_t PageSet::find(Pages pages, bool value) const {
  for (uint32_t page = pages.begin; page < pages.end; page = page / 64 * 64 + 64) {
    const uint64_t word = words_[page % kChunkPages / 64];
    if (const uint64_t rest = (value ? word : ~word) >> page % 64)
      return std::min(pages.end, page + std::countr_zero(rest));
  }
  return pages.end;
}

}  // namespace memwhy::heap
