#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "common/machine/memory.h"

namespace memwhy::heap {

inline constexpr size_t kMiB = 1 << 20;
using machine::kPageSize;
inline constexpr size_t kChunkSize = machine::kHugePageSize;
inline constexpr uint32_t kChunkPages = kChunkSize / kPageSize;

// Consecutive pages or chunks, counted from the start of their shard.
template <size_t UnitSize>
struct Span {
  uint32_t begin = 0;
  uint32_t end = 0;

  [[nodiscard]] uint32_t count() const { return end - begin; }
  [[nodiscard]] bool empty() const { return begin >= end; }
  [[nodiscard]] size_t offset() const { return begin * UnitSize; }
  [[nodiscard]] size_t bytes() const { return count() * UnitSize; }
  [[nodiscard]] Span within(Span other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
  // Both, and whatever lies between them.
  [[nodiscard]] Span joined(Span other) const {
    if (empty() || other.empty()) return empty() ? other : *this;
    return {std::min(begin, other.begin), std::max(end, other.end)};
  }
};
using Pages = Span<kPageSize>;
using Chunks = Span<kChunkSize>;

inline Pages pages_of(Chunks chunks) {
  return {chunks.begin * kChunkPages, chunks.end * kChunkPages};
}
inline Pages pages_of(uint32_t chunk) { return pages_of(Chunks{chunk, chunk + 1}); }
inline Chunks chunks_under(Pages pages) {
  return {pages.begin / kChunkPages, (pages.end + kChunkPages - 1) / kChunkPages};
}

constexpr size_t round_up(size_t size, size_t unit) { return (size + unit - 1) & ~(unit - 1); }

// Numbers sizes with sixteen steps to each doubling.
constexpr uint32_t class_of(uint64_t size) {
  if (size < 32) return static_cast<uint32_t>(size);
  const int shift = 59 - __builtin_clzll(size);
  return static_cast<uint32_t>(shift * 16 + (size >> shift));
}
constexpr uint64_t least_of_class(uint32_t number) {
  return number < 32 ? number : uint64_t{16 + number % 16} << (number / 16 - 1);
}

}  // namespace memwhy::heap
