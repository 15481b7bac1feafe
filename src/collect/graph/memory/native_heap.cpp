#include "collect/graph/memory/native_heap.h"

#include <algorithm>
#include <bit>
#include <cctype>
#include <charconv>

#include "common/protocol/heap.h"

namespace memwhy::graph {
namespace {

constexpr uint64_t kLargestBlock = uint64_t{1} << 40;

bool is_other_malloc(const proc::Mapping& mapping) {
  const std::string_view name = std::string_view(mapping.path).substr(mapping.path.rfind('/') + 1);
  return name.starts_with("libjemalloc") || name.starts_with("libtcmalloc") ||
         name.starts_with("libmimalloc");
}

}  // namespace

NativeHeap::NativeHeap(Memory& memory, std::vector<Jemalloc> jemallocs)
    : memory_(memory),
      jemallocs_(std::move(jemallocs)),
      guesses_sizes_(std::ranges::any_of(memory.mappings(), is_other_malloc)) {}

Block NativeHeap::block_at(Address address) {
  if (address % 16 != 0 || !memory_.is_heap(address - 8)) return {};
  if (protocol::is_in_heap(address)) {
    // Our heap's blocks have the header of one that glibc has mapped, and start a little later.
    const bool starts_block = address % kPage == 64 && memory_.load(address - 16) == 48;
    const uint64_t size = starts_block ? memory_.load(address - 8) : 0;
    return size % 16 == 2 && size > 18 && size < kLargestBlock ? Block{address, size - 18}
                                                               : Block{};
  }
  if (const Block block = in_jemalloc(address)) return block.address == address ? block : Block{};
  const uint64_t size = guesses_sizes_ ? 0 : size_in_glibc(address);
  return {address, size != 0 ? size : size_in_pool(address)};
}

Block NativeHeap::in_jemalloc(Address address) const {
  for (const Jemalloc& jemalloc : jemallocs_) {
    if (const Block block = jemalloc.block_around(address)) return block;
  }
  return {};
}

// A chunk's size precedes it, and the next chunk's says whether this one is in use.
uint64_t NativeHeap::size_in_glibc(Address address) {
  constexpr uint64_t kPreviousInUse = 1;
  constexpr uint64_t kMapped = 2;
  const uint64_t header = memory_.load(address - 8);
  const uint64_t size = header & ~uint64_t{7};
  if (size < 32 || size > kLargestBlock || size % 16 != 0) return 0;
  if ((header & kMapped) != 0) {
    const uint64_t padding = memory_.load(address - 16);  // Before an aligned block.
    const bool fills_pages = (address - 16 - padding) % kPage == 0 && (size + padding) % kPage == 0;
    return fills_pages && memory_.is_heap(address - 24 + size) ? size - 16 : 0;
  }
  if (!memory_.is_heap(address - 8 + size)) return 0;
  const uint64_t next = memory_.load(address - 8 + size);
  const bool is_in_use = (next & (kPreviousInUse | kMapped | 8)) == kPreviousInUse && next >= 32 &&
                         next < kLargestBlock;
  return is_in_use ? size - 8 : 0;
}

// A pool's header has the size of its blocks twice: as a class, and as the room for the last one.
NativeHeap::Pool NativeHeap::pool_around(Address address) {
  constexpr uint64_t kPool = 16 << 10;
  constexpr uint64_t kHeader = 48;
  const Address start = address / kPool * kPool;
  if (!memory_.is_heap(start)) return {};
  const auto [size_class, first_unused, last] = memory_.load<std::array<uint32_t, 3>>(start + 36);
  const uint64_t size = (uint64_t{size_class} + 1) * 16;
  if (size > 512 || last != kPool - size) return {};
  return {{start + kHeader, start + first_unused}, size};
}

uint64_t NativeHeap::size_in_pool(Address address) {
  const auto [blocks, size] = pool_around(address);
  return blocks.contains(address) && (address - blocks.begin) % size == 0 ? size : 0;
}

Block NativeHeap::block_behind(Address slot) {
  const Address pointer = memory_.load(slot);
  if (!memory_.is_heap(pointer)) return {};
  if (const Block block = in_jemalloc(pointer)) return block;
  // SQLite and Abseil put a word of their own first.
  if (const Block block = block_at(pointer & ~Address{8})) return block;
  if (guesses_sizes_) return guess_block(slot);
  if (const Block block = hash_table_behind(slot)) return block;
  return {};
}

// A Rust map points past its entries, at one byte for each of them and 16 more. The next word is
// the number of entries, less one. Their size is not stored, so each is tried.
Block NativeHeap::hash_table_behind(Address slot) {
  constexpr uint64_t kLargestEntry = 256;
  constexpr uint64_t kManyEntries = 32;
  const auto [bytes, mask, room, used] = memory_.load<std::array<uint64_t, 4>>(slot);
  const uint64_t entries = mask + 1;
  if (mask < 3 || mask >> 24 != 0 || !std::has_single_bit(entries) || room > mask || used > mask)
    return {};
  for (uint64_t entry = 8; entry <= kLargestEntry; entry += 8) {
    const uint64_t size = entries * entry + entries + 16;
    const Block block = block_at(bytes - entries * entry);
    if (block.size < size || block.size - size >= (size < kPage ? 32 : kPage + 32)) continue;
    if (entries >= kManyEntries) large_tables_[block.address] = {entries, entry};
    return block;
  }
  return {};
}

// The bytes are in the opposite order to the entries, and have their top bit set where one is free.
std::optional<std::vector<Range>> NativeHeap::entries_of_table(Address block) {
  const auto found = large_tables_.find(block);
  if (found == large_tables_.end()) return std::nullopt;
  const auto [entries, size] = found->second;
  const Address bytes = block + entries * size;
  std::vector<Range> used;
  for (uint64_t at = entries; at-- > 0;) {
    if ((memory_.load<uint8_t>(bytes + at) & 0x80) == 0)
      used.push_back({bytes - (at + 1) * size, bytes - at * size});
  }
  return used;
}

Block NativeHeap::guess_block(Address slot) {
  constexpr uint64_t kLargestVector = 1 << 20;
  const auto [begin, end, capacity] = memory_.load<std::array<uint64_t, 3>>(slot);
  if (pool_around(begin).block_size != 0) return {};
  if (begin < end && end <= capacity && capacity - begin < kLargestVector && end % 8 == 0 &&
      memory_.is_heap(capacity - 8))
    return {begin, end - begin};
  return {begin, class_at(begin).empty() ? 64U : 640U};
}

// The Itanium ABI: a virtual table is preceded by its type_info, whose second word is the name.
const std::string& NativeHeap::class_at(Address address) {
  const auto is_in_library = [this](Address word) {
    return memory_.region_of(word & ~Address{7}) >= Memory::Region::kLibrary;
  };
  const Address table = memory_.load(address);
  if (table % 8 != 0 || !is_in_library(table - 16)) return classes_[0];
  const auto [entry, is_new] = classes_.try_emplace(table);
  if (is_new && memory_.load(table - 16) == 0) {
    const Address info = memory_.load(table - 8);
    const Address name = is_in_library(info + 8) ? memory_.load(info + 8) : 0;
    if (is_in_library(name)) entry->second = demangle_class(memory_.text(name, 200));
  }
  return entry->second;
}

const std::string& NativeHeap::class_in(Block block) {
  const std::string* name = &class_at(block.address);
  if (*name == "std" && block.size > 16) name = &class_at(block.address + 16);
  return *name == "std" ? classes_[0] : *name;
}

std::string demangle_class(std::string_view mangled) {
  // Arrow's columns have no virtual table, but the block that make_shared puts them in has.
  constexpr std::string_view kShared = "St23_Sp_counted_ptr_inplaceI";
  if (mangled.starts_with(kShared) && mangled.substr(kShared.size()).starts_with("N5arrow"))
    mangled.remove_prefix(kShared.size());
  if (mangled.starts_with('*')) mangled.remove_prefix(1);
  const bool is_nested = mangled.starts_with('N');
  if (is_nested) mangled.remove_prefix(1);
  if (mangled.starts_with('S')) return "std";
  std::string name;
  while (is_nested || name.empty()) {
    size_t length = 0;
    const char* after = std::from_chars(mangled.begin(), mangled.end(), length).ptr;
    mangled.remove_prefix(after - mangled.begin());
    if (length == 0 || length > mangled.size()) break;
    const std::string_view part = mangled.substr(0, length);
    mangled.remove_prefix(length);
    if (!std::ranges::all_of(part, [](unsigned char c) { return std::isalnum(c) || c == '_'; }))
      break;
    if (!part.starts_with("_GLOBAL__N")) name.append(name.empty() ? "" : "::").append(part);
  }
  return name;
}

}  // namespace memwhy::graph
