#include "collect/graph/dotnet/managed_heap.h"

#include <algorithm>

namespace memwhy::graph {
namespace {

constexpr uint32_t kCategory = 0x000c'0000;
constexpr uint32_t kStruct = 0x0004'0000;
constexpr uint32_t kArray = 0x0008'0000;
constexpr uint32_t kHasFinalizer = 0x0010'0000;
constexpr uint32_t kHasReferences = 0x0100'0000;
constexpr uint32_t kHasItems = 0x8000'0000;
constexpr uint32_t kFinalizerSuppressed = 0x4000'0000;  // In the upper half of an object's header.

}  // namespace

ManagedHeap::ManagedHeap(Memory& memory, std::span<const Range> reservations, Address known_type)
    : memory_(memory), root_type_(memory.load<Type>(known_type).parent) {
  for (const Memory::Area& area : memory.areas()) {
    if (area.region != Memory::Region::kHeap) continue;
    // The kernel may have merged a part of a reservation with its neighbour.
    for (const Range& reserved : reservations) {
      const Range part{std::max(area.begin, reserved.begin), std::min(area.end, reserved.end)};
      if (part.begin < part.end) ranges_.push_back(part);
    }
  }
  std::ranges::sort(ranges_, {}, &Range::end);
}

bool ManagedHeap::contains(Address address) const {
  const auto range = std::ranges::upper_bound(ranges_, address, {}, &Range::end);
  return range != ranges_.end() && range->begin <= address;
}

bool ManagedHeap::is_object(Address address) {
  const Address type = address % 8 == 0 ? type_of(address) : 0;
  if (!memory_.is_readable(type) || contains(type)) return false;
  if (types_.contains(type)) return true;
  if (!is_type(type)) return false;
  types_.emplace(type, memory_.load<Type>(type));
  return true;
}

// Every type descends from System.Object.
bool ManagedHeap::is_type(Address type) {
  constexpr int kDeepestHierarchy = 64;
  for (int depth = 0; depth < kDeepestHierarchy && memory_.is_readable(type); ++depth) {
    if (type == root_type_) return true;
    const auto [flags, size, unused, parent] = memory_.load<Type>(type);
    if (size < 16 || size >> 24 != 0) break;
    type = parent;
  }
  return false;
}

bool ManagedHeap::is_array_type(Address type) {
  return (memory_.load<Type>(type).flags & kCategory) == kArray;
}

bool ManagedHeap::is_struct_type(Address type) {
  return (memory_.load<Type>(type).flags & kCategory) == kStruct;
}

bool ManagedHeap::has_references(Address object) {
  return (types_[type_of(object)].flags & kHasReferences) != 0;
}

bool ManagedHeap::is_finalizable(Address object) {
  return (types_[type_of(object)].flags & kHasFinalizer) != 0 &&
         (memory_.load<uint32_t>(object - 4) & kFinalizerSuppressed) == 0;
}

Range ManagedHeap::fields_of(Address object) {
  const Type& type = types_[type_of(object)];
  if ((type.flags & kHasItems) == 0) return {object + 8, object - 8 + type.size};
  const uint64_t item_size = type.flags & 0xffff;
  const Address end = object - 8 + type.size + item_size * memory_.load<uint32_t>(object + 8);
  return item_size % 8 == 0 && contains(end - 8) ? Range{object + 16, end} : Range{};
}

}  // namespace memwhy::graph
