#include "collect/graph/python/python.h"

#include <algorithm>
#include <cstdlib>

#include "common/cpython/text.h"

namespace memwhy::graph {
namespace {

constexpr uint64_t kLinks = 16;        // PyGC_Head.
constexpr uint64_t kManagedDict = 24;  // Before the object.
constexpr uint64_t kDigits = 24;

uint64_t bytes_before(const Type& type) {
  return (type.has(type_flag::kCollected) ? kLinks : 0) +
         (type.has(type_flag::kManagedDict | type_flag::kManagedWeakList) ? 16 : 0);
}

// Follows a linked list that may change, or loop. The last comes first.
std::vector<Address> list_from(Memory& memory, Address first, int next, size_t most) {
  std::vector<Address> all;
  for (Address at = first; memory.is_readable(at) && all.size() < most;
       at = memory.load(at + next)) {
    if (!all.empty() && at == all[all.size() / 2]) break;
    all.push_back(at);
  }
  std::ranges::reverse(all);
  return all;
}

}  // namespace

std::vector<Address> Python::interpreters() {
  constexpr size_t kMost = 256;
  return list_from(memory, memory.load(runtime + layout.runtime_interpreters),
                   layout.interpreter_next, kMost);
}

std::vector<Address> Python::threads_of(Address interpreter) {
  constexpr size_t kMost = 1 << 15;
  return list_from(memory, memory.load(interpreter + layout.interpreter_threads),
                   layout.thread_next, kMost);
}

uint64_t Python::digits_in(Address integer) {
  const auto tag = memory.load<int64_t>(integer + cpython::kObjectSize);
  const uint64_t digits = layout.minor >= 12 ? static_cast<uint64_t>(tag) >> 3
                          : tag < 0          ? 0 - static_cast<uint64_t>(tag)
                                             : tag;
  return digits < kMostItems ? digits : 0;
}

uint64_t Python::size_of(Address object, const Type& type) {
  constexpr uint64_t kLargestText = uint64_t{1} << 40;
  uint64_t size = type.basic_size;
  if (type.kind == Kind::kString && type.is_leaf) {
    const auto state = memory.load<uint8_t>(object + cpython::kStringState);
    size = ((state & 64) != 0 ? layout.ascii_text : layout.compact_text) +
           (memory.load(object + cpython::kObjectSize) % kLargestText + 1) * (state >> 2 & 7);
  } else if (type.kind == Kind::kBytes) {
    size += memory.load(object + cpython::kObjectSize) % kLargestText;
  } else if (type.kind == Kind::kInteger) {
    size += type.item_size * digits_in(object);
  } else if (type.kind == Kind::kGenerator || type.kind == Kind::kFrame) {
    // These do not say how many slots they have.
    return std::max(size, heap.block_at(object - bytes_before(type)).size);
  } else if (type.item_size != 0) {
    size += type.item_size * item_count(object);
  }
  if (type.has(type_flag::kInlineValues))
    size += 16 + 8 * uint64_t{memory.load<uint8_t>(object + type.basic_size)};
  size += bytes_before(type);
  // What only looks like an object can state any length.
  if (size > kPage) {
    const Address block = object - bytes_before(type);
    const bool fits = heap.guesses_sizes() ? memory.area_of(block).contains(block + size - 1)
                                           : heap.block_at(block).size + 16 >= size;
    if (!fits) size = type.basic_size;
  }
  return (size + 15) / 16 * 16;
}

bool Python::is_behind_links(Address block) {
  return std::ranges::any_of(std::array{kLinks, 2 * kLinks}, [&](uint64_t offset) {
    const Type* type = type_of(block + offset);
    return type != nullptr && bytes_before(*type) >= offset;
  });
}

namespace {

// The dict of an lru_cache, or 0 for any other object.
Address cache_of(Python& python, Address object, const Type& type) {
  constexpr uint64_t kDict = 72;
  if (type.name != "functools._lru_cache_wrapper") return 0;
  const Address dict = python.memory.load(object + kDict);
  return python.is(Kind::kDict, dict) ? dict : 0;
}

}  // namespace

std::optional<int64_t> Python::length_of(Address object, const Type& type) {
  switch (type.kind) {
    case Kind::kList:
    case Kind::kTuple:
    case Kind::kDict:
    case Kind::kDeque: return item_count(object);
    case Kind::kSet: return item_count(object + 8);
    default: break;
  }
  const Address cache = cache_of(*this, object, type);
  return cache != 0 ? std::optional<int64_t>(item_count(cache)) : std::nullopt;
}

std::optional<int64_t> Python::capacity_of(Address object, const Type& type) {
  constexpr uint64_t kDequeMaxlen = 64;
  constexpr uint64_t kCacheMaxsize = 96;
  int64_t capacity = 0;
  if (type.kind == Kind::kDeque) {
    capacity = memory.load<int64_t>(object + kDequeMaxlen);
  } else if (cache_of(*this, object, type) != 0) {
    capacity = memory.load<int64_t>(object + kCacheMaxsize);
  } else if (type.name.ends_with("Queue")) {
    const Address dict = dict_of(object, type);
    const Entries attributes = dict != 0 ? entries_of(dict) : attributes_of(object, type);
    for (const std::string_view name : {"maxsize", "_maxsize"})
      capacity = integer_of(look_up(attributes, name)).value_or(capacity);
  }
  return capacity > 0 && std::cmp_less(capacity, kMostItems) ? std::optional(capacity)
                                                             : std::nullopt;
}

std::string Python::text_of(Address object, size_t longest) {
  if (!is(Kind::kString, object)) return "";
  std::string text(longest + 1, '\0');
  text.resize(cpython::read_text(layout, object, text, [this](Address from, void* to, size_t size) {
    memory.read(from, to, size);
    return true;
  }));
  return text;
}

std::optional<int64_t> Python::integer_of(Address object) {
  if (!is(Kind::kInteger, object)) return std::nullopt;
  const uint64_t count = digits_in(object);
  if (count > 2) return std::nullopt;
  int64_t value = 0;
  for (uint64_t at = count; at-- > 0;)
    value = value << 30 | (memory.load<uint32_t>(object + kDigits + 4 * at) & ((1 << 30) - 1));
  const auto tag = memory.load<int64_t>(object + cpython::kObjectSize);
  return (layout.minor >= 12 ? (tag & 3) == 2 : tag < 0) ? -value : value;
}

// The entries follow a table of indices. Each has a hash first, unless all keys are strings.
Entries Python::entries_in(Address keys) {
  if (keys == 0) return {};
  uint64_t index_bytes = 0;
  bool has_hashes = true;
  if (layout.keys_slots != cpython::kAbsent) {
    const uint64_t slots = memory.load(keys + layout.keys_slots) % (2 * kMostItems);
    index_bytes = slots * (slots <= 0xff ? 1 : slots <= 0xffff ? 2 : 4);
  } else {
    index_bytes = uint64_t{1} << memory.load<uint8_t>(keys + layout.keys_log2_index_bytes) % 36;
    has_hashes = memory.load<uint8_t>(keys + layout.keys_kind) == 0;
  }
  const uint64_t count = memory.load(keys + layout.keys_count);
  if (count > index_bytes) return {};
  return {keys + layout.keys_indices + index_bytes + (has_hashes ? 8 : 0), has_hashes ? 24U : 16U,
          count};
}

Entries Python::entries_of(Address dict) {
  const Address keys = memory.load(dict + layout.dict_keys);
  if (item_count(dict) > 0) memory.expect(keys);
  Entries entries = entries_in(keys);
  if (const Address values = memory.load(dict + layout.dict_values)) {
    entries.values = values + layout.values_items;
    if (layout.minor >= 13)
      entries.count = std::min<uint64_t>(entries.count, memory.load<uint8_t>(values));
  }
  return entries;
}

Entries Python::attributes_of(Address object, const Type& type) {
  constexpr uint64_t kMostSharedKeys = 30;
  if (!type.has(type_flag::kManagedDict) || dict_of(object, type) != 0) return {};
  Address values = 0;
  uint64_t capacity = kMostSharedKeys;
  if (layout.minor == 11) {
    values = memory.load(object - kManagedDict - 8);
  } else if (layout.minor == 12) {
    const Address tagged = memory.load(object - kManagedDict);
    values = tagged != 0 ? tagged + 1 : 0;
  } else if (type.has(type_flag::kInlineValues)) {
    const auto [room, used, is_embedded, is_valid] =
        memory.load<std::array<uint8_t, 4>>(object + type.basic_size);
    values = is_valid != 0 ? object + type.basic_size : 0;
    capacity = room;
  }
  if (values == 0) return {};
  Entries entries = shared_keys_of(type);
  entries.values = values + layout.values_items;
  entries.count = std::min(entries.count, capacity);
  return entries;
}

Address Python::dict_of(Address object, const Type& type) {
  if (type.has(type_flag::kManagedDict)) {
    const Address dict = memory.load(object - kManagedDict);
    return dict % 2 == 0 ? dict : 0;
  }
  if (type.dict_offset >= 0)
    return type.dict_offset == 0 ? 0 : memory.load(object + type.dict_offset);
  // It is counted from the end of the items.
  const uint64_t items = type.kind == Kind::kInteger ? digits_in(object) : item_count(object);
  return memory.load(object + (type.basic_size + items * type.item_size + 7) / 8 * 8 +
                     type.dict_offset);
}

Address Python::look_up(Address dict, std::string_view key) {
  return look_up(is(Kind::kDict, dict) ? entries_of(dict) : Entries{}, key);
}

Address Python::look_up(const Entries& entries, std::string_view key) {
  constexpr uint64_t kMostEntries = 24;
  for (uint64_t at = 0; at < std::min(entries.count, kMostEntries); ++at) {
    if (text_of(memory.load(entries.key_at(at))) == key) return memory.load(entries.value_at(at));
  }
  return 0;
}

}  // namespace memwhy::graph
