// Tells objects from other memory, and what their types say of their layout.
#pragma once

#include <array>
#include <string>
#include <unordered_map>

#include "collect/graph/memory/memory.h"
#include "common/cpython/layout.h"

namespace memwhy::graph {

// Offsets in PyTypeObject, which are the same in every supported version.
namespace type_field {
inline constexpr int kName = 24;
inline constexpr int kBasicSize = 32;
inline constexpr int kItemSize = 40;
inline constexpr int kFlags = 168;
inline constexpr int kWeakListOffset = 208;
inline constexpr int kMembers = 240;
inline constexpr int kBase = 256;
inline constexpr int kDict = 264;
inline constexpr int kDictOffset = 288;
}  // namespace type_field

namespace type_flag {
inline constexpr uint64_t kInlineValues = 1 << 2;
inline constexpr uint64_t kManagedWeakList = 1 << 3;
inline constexpr uint64_t kManagedDict = 1 << 4;
inline constexpr uint64_t kHeapType = 1 << 9;
inline constexpr uint64_t kCollected = 1 << 14;
inline constexpr uint64_t kIsType = uint64_t{1} << 31;
}  // namespace type_flag

// The known type that a type is or extends.
enum class Kind : uint8_t {
  kOther,  // Each of its fields may be an object or a native pointer.
  kInteger,
  kFloat,
  kString,
  kBytes,
  kList,
  kTuple,
  kDict,
  kSet,
  kDeque,
  kType,
  kModule,
  kFunction,
  kBuiltInFunction,
  kCode,
  kCell,
  kFrame,
  kGenerator,
  kTraceback,
  kWeakReference,
  kCacheLink,  // Of an lru_cache.
  kMemoryView,
  kViewManager,
  kByteBuffer,  // Its native pointers lead to plain bytes.
  kArray,       // NumPy's.
  kTensor,      // PyTorch's.
};

struct Type {
  Address address = 0;
  std::string name;
  const Type* base = nullptr;
  Kind kind = Kind::kOther;
  uint64_t flags = 0;
  uint64_t basic_size = 0;
  uint64_t item_size = 0;
  uint64_t known_size = 16;  // That of the known type. A subclass's own fields follow it.
  int64_t weak_list_offset = 0;
  int64_t dict_offset = 0;
  bool is_leaf = false;       // Its objects refer to nothing.
  bool may_be_layer = false;  // It extends a class named Module, as PyTorch's is.

  [[nodiscard]] bool has(uint64_t flag) const { return (flags & flag) != 0; }
};

class Types {
 public:
  Types(Memory& memory, Address type_type, int minor)
      : memory_(memory), type_type_(type_type), minor_(minor) {}

  // Null unless a live object seems to start here. A freed block's first word is a pointer or zero,
  // which no live object has for a count. From 3.14 the highest bits of that word are flags.
  const Type* type_of(Address object) {
    if (!memory_.is_readable(object)) return nullptr;
    const auto [count, type] = memory_.load<std::array<uint64_t, 2>>(object);
    if (static_cast<uint32_t>(count) == 0 || (count >> 32 & 0xffff) != 0) return nullptr;
    if (count >= 1 << 22 && is_pointer(count, object)) return nullptr;
    const Type*& recent = recent_[(type >> 4) % recent_.size()];
    if (recent != nullptr && recent->address == type) return recent;
    const Type* found = at(type, 0);
    if (found != nullptr) recent = found;
    return found;
  }

  // The type that lies here, if one does.
  const Type* at(Address address, int depth = 0);

  [[nodiscard]] size_t bytes() const { return known_.size() * 2 * sizeof(Type); }

 private:
  bool is_pointer(uint64_t count, Address object);
  bool is_type(Address address);

  Memory& memory_;
  Address type_type_;
  int minor_;
  std::unordered_map<Address, Type> known_;
  std::array<const Type*, 4093> recent_{};
};

}  // namespace memwhy::graph
