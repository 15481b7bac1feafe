// Reads single objects of a running CPython, whatever its version.
#pragma once

#include <optional>
#include <string>

#include "collect/graph/memory/native_heap.h"
#include "collect/graph/python/interpreter.h"
#include "collect/graph/python/types.h"

namespace memwhy::graph {

// No container that fits in memory has more. A larger count was misread.
inline constexpr uint64_t kMostItems = uint64_t{1} << 31;

// The entries of a dict, or of the attributes of an instance whose class keeps their names.
struct Entries {
  Address keys = 0;  // The first key. The value follows each, unless there are `values`.
  uint64_t stride = 0;
  uint64_t count = 0;  // With those that were deleted, whose value is null.
  Address values = 0;

  [[nodiscard]] Address key_at(uint64_t index) const { return keys + index * stride; }
  [[nodiscard]] Address value_at(uint64_t index) const {
    return values != 0 ? values + index * 8 : key_at(index) + 8;
  }
};

class Python {
 public:
  // The interpreter must have a layout.
  Python(const Interpreter& interpreter, Memory& memory, NativeHeap& heap)
      : layout(*interpreter.layout),
        runtime(interpreter.runtime),
        memory(memory),
        heap(heap),
        types(memory, interpreter.type_type, layout.minor) {}

  const cpython::Layout layout;
  const Address runtime;
  Memory& memory;
  NativeHeap& heap;
  Types types;

  // The main one and any subinterpreters, and their thread states. The oldest come first.
  std::vector<Address> interpreters();
  std::vector<Address> threads_of(Address interpreter);

  const Type* type_of(Address object) { return types.type_of(object); }
  bool is(Kind kind, Address object) {
    const Type* type = type_of(object);
    return type != nullptr && type->kind == kind;
  }

  uint32_t reference_count(Address object) { return memory.load<uint32_t>(object); }
  uint64_t item_count(Address object) {
    const uint64_t count = memory.load(object + cpython::kObjectSize);
    return count < kMostItems ? count : 0;
  }

  // With what precedes it in its block, and without its buffers.
  uint64_t size_of(Address object, const Type& type);
  // Whether this block is an object's, with the collector's links before the object.
  bool is_behind_links(Address block);

  // Empty for what is not a container.
  std::optional<int64_t> length_of(Address object, const Type& type);
  // A deque's maxlen, or the maxsize of a queue or an lru_cache. Empty if there is no bound.
  std::optional<int64_t> capacity_of(Address object, const Type& type);
  // Empty for what is not a str.
  std::string text_of(Address object, size_t longest = 63);
  std::optional<int64_t> integer_of(Address object);

  Entries entries_of(Address dict);
  // From 3.11, an instance has no dict until one is asked for.
  Entries attributes_of(Address object, const Type& type);
  Entries shared_keys_of(const Type& type) {
    return entries_in(memory.load(type.address + layout.type_cached_keys));
  }
  Address dict_of(Address object, const Type& type);

  // The names that we want come early, so it looks at the first few only.
  Address look_up(Address dict, std::string_view key);
  Address look_up(const Entries& entries, std::string_view key);

 private:
  Entries entries_in(Address keys);
  uint64_t digits_in(Address integer);
};

}  // namespace memwhy::graph
