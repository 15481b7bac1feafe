#include "injected/agent/dotnet/managed_heap.h"

#include <algorithm>

namespace memwhy::agent {
namespace {

// How the runtime's MethodTable begins.
struct Type {
  uint32_t flags;  // For an array or a string, the lower half is the size of an item.
  uint32_t size;   // With the header, and without any items.
  uint64_t unused;
  uintptr_t parent;
};
constexpr uint32_t kHasFinalizer = 0x0010'0000;
constexpr uint32_t kHasReferences = 0x0100'0000;
constexpr uint32_t kHasItems = 0x8000'0000;
constexpr uint32_t kFinalizerSuppressed = 0x4000'0000;  // In the upper half of an object's header.

}  // namespace

ManagedHeap::ManagedHeap(const protocol::DotnetTables& dotnet, uintptr_t known_type,
                         NativeMemory& memory, Budget& budget)
    : memory_(memory), root_type_(load<Type>(known_type).parent), ranges_(budget), types_(budget) {
  for (const NativeMemory::Range& mapping : memory.ranges()) {
    if (mapping.region != NativeMemory::Region::kHeap) continue;
    // The kernel may have merged a part of a reservation with its neighbour.
    for (const protocol::Reservation& reserved : dotnet.reservations) {
      const Range part{std::max(mapping.begin, reserved.begin.load()),
                       std::min(mapping.end, reserved.begin + reserved.size)};
      if (part.begin < part.end) ranges_.push(part);
    }
  }
  std::ranges::sort(ranges_, {}, &Range::end);
}

bool ManagedHeap::contains(uintptr_t address) const {
  const Range* range = std::ranges::upper_bound(ranges_, address, {}, &Range::end);
  return range != ranges_.end() && range->begin <= address;
}

bool ManagedHeap::is_object(uintptr_t address) {
  if (address % 8 != 0) return false;
  const uintptr_t type = type_of(address);
  return memory_.is_readable(type) &&
         types_.get(type, [this](uintptr_t unknown) { return is_type(unknown); });
}

// Every type descends from System.Object.
bool ManagedHeap::is_type(uintptr_t type) {
  constexpr int kDeepestHierarchy = 64;
  for (int depth = 0; depth < kDeepestHierarchy; ++depth) {
    if (type == root_type_) return true;
    if (contains(type) || !memory_.is_readable(type) || !memory_.is_readable(type + 16)) break;
    const auto [flags, size, unused, parent] = load<Type>(type);
    if (size < 16 || size >> 24 != 0) break;
    type = parent;
  }
  return false;
}

bool ManagedHeap::has_references(uintptr_t object) {
  return (load<Type>(type_of(object)).flags & kHasReferences) != 0;
}

bool ManagedHeap::is_finalizable(uintptr_t object) {
  return (load<Type>(type_of(object)).flags & kHasFinalizer) != 0 &&
         (load<uint32_t>(object - 4) & kFinalizerSuppressed) == 0;
}

ManagedHeap::Range ManagedHeap::fields_of(uintptr_t object) {
  const auto type = load<Type>(type_of(object));
  if ((type.flags & kHasItems) == 0) return {object + 8, object - 8 + type.size};
  const uint64_t item_size = type.flags & 0xffff;
  if (item_size % 8 != 0) return {};
  return {object + 16, object - 8 + type.size + item_size * load<uint32_t>(object + 8)};
}

}  // namespace memwhy::agent
