// What can be told about a word that may point to a C or C++ object.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "injected/agent/workspace.h"

namespace memwhy::agent {

template <typename Value = uintptr_t>
Value load(uintptr_t address) {
  Value value;
  std::memcpy(&value, reinterpret_cast<const void*>(address), sizeof value);
  return value;
}

// The allocator in use. Finding it takes the loader's lock, so do that before the search.
struct Allocator {
  size_t (*usable_size)(void*) = nullptr;  // Null for glibc, whose headers we read.
  int (*tcmalloc_ownership)(const void*) = nullptr;
  bool (*mimalloc_owns)(const void*) = nullptr;

  static Allocator find();
};

class NativeMemory {
 public:
  NativeMemory(Budget& budget, const Allocator& allocator);

  // In private anonymous memory, where heaps are.
  bool is_heap(uintptr_t address) { return region_of(address) == Region::kHeap; }
  bool is_readable(uintptr_t address) { return region_of(address) != Region::kNone; }

  // The size of the live malloc block that starts here, or 0 if there seems to be none.
  size_t block_size(uintptr_t address);

  // The mangled name of the polymorphic C++ object here, or null.
  const char* class_of(uintptr_t address);

  enum class Region : uint8_t { kNone, kHeap, kLibrary };
  struct Range {
    uintptr_t begin;
    uintptr_t end;
    Region region;
  };
  [[nodiscard]] const Array<Range>& ranges() const { return ranges_; }

 private:
  void read_maps();
  void add_range(const char* line);
  Region look_up(uintptr_t address, Range& recent);
  Region region_of(uintptr_t address) {
    if (address < 0x10000 || address >> 47 != 0 || address % 8 != 0) return Region::kNone;
    Range& recent = recent_[(address >> 20) % std::size(recent_)];
    return recent.begin <= address && address < recent.end ? recent.region
                                                           : look_up(address, recent);
  }

  const Allocator& allocator_;
  Array<Range> ranges_;
  Memo<const char*> classes_;
  Range recent_[512] = {};  // By megabyte.
};

// "N3c1010TensorImplE" becomes "c10::TensorImpl". Template arguments are left out.
size_t demangle_class(const char* mangled, std::span<char> out);

}  // namespace memwhy::agent
