#include "collect/graph/frameworks/bfc_arena.h"

#include <algorithm>

namespace memwhy::graph {
namespace {

constexpr uint64_t kNone = UINT64_MAX;
constexpr uint64_t kUnit = 256;
constexpr uint64_t kMostRows = 1 << 20;

// How each row of the table begins. The rest differs between releases.
struct Row {
  uint64_t size;
  uint64_t requested;
  uint64_t allocation;  // kNone if it is free.
  Address data;
  uint64_t previous;  // Its neighbours' rows, within one region.
  uint64_t next;
};

// The rows of chunks that have been merged are left as they were, so each region is followed from
// its first chunk. That also checks the layout: each chunk must end where the next begins.
std::vector<Chunk> chunks_in(Memory& memory, Range table, uint64_t row_size) {
  const uint64_t rows = (table.end - table.begin) / row_size;
  const auto row_at = [&](uint64_t at) { return memory.load<Row>(table.begin + at * row_size); };
  const auto is_sane = [&](const Row& row) {
    return row.size != 0 && row.size % kUnit == 0 && row.size >> 46 == 0 &&
           memory.is_heap(row.data) && (row.allocation == kNone || row.requested <= row.size);
  };
  std::vector<Chunk> chunks;
  for (uint64_t first = 0; first < rows; ++first) {
    Row row = row_at(first);
    if (!is_sane(row)) return {};
    if (row.previous != kNone) continue;
    for (uint64_t at = first; chunks.size() < rows;) {
      chunks.push_back({{row.data, row.size}, row.allocation != kNone ? row.requested : 0});
      if (row.next >= rows) break;
      const Row next = row_at(row.next);
      if (next.previous != at || next.data != row.data + row.size) break;
      at = row.next;
      row = next;
    }
  }
  std::ranges::sort(chunks, {}, [](const Chunk& chunk) { return chunk.block.address; });
  return chunks;
}

}  // namespace

// The table is a std::vector somewhere in the object.
std::vector<Chunk> chunks_of_arena(Memory& memory, Block arena) {
  constexpr uint64_t kLargestRow = 256;
  constexpr uint64_t kLargestArena = 8 << 10;
  for (uint64_t offset = 8; offset + 24 <= std::min(arena.size, kLargestArena); offset += 8) {
    const auto [begin, end, capacity] = memory.load<std::array<Address, 3>>(arena.address + offset);
    if (!memory.is_heap(begin) || end <= begin || capacity < end) continue;
    for (uint64_t size = sizeof(Row) + 8; size <= kLargestRow; size += 8) {
      if ((end - begin) % size != 0 || (capacity - begin) % size != 0 ||
          (end - begin) / size > kMostRows)
        continue;
      if (auto chunks = chunks_in(memory, {begin, end}, size); !chunks.empty()) return chunks;
    }
  }
  return {};
}

}  // namespace memwhy::graph
