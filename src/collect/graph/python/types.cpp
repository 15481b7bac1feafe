#include "collect/graph/python/types.h"

#include <string_view>
#include <utility>

namespace memwhy::graph {
namespace {

constexpr std::pair<std::string_view, Kind> kKnownTypes[] = {
    {"int", Kind::kInteger},
    {"float", Kind::kFloat},
    {"str", Kind::kString},
    {"bytes", Kind::kBytes},
    {"list", Kind::kList},
    {"tuple", Kind::kTuple},
    {"dict", Kind::kDict},
    {"frozendict", Kind::kDict},
    {"set", Kind::kSet},
    {"frozenset", Kind::kSet},
    {"collections.deque", Kind::kDeque},
    {"type", Kind::kType},
    {"module", Kind::kModule},
    {"function", Kind::kFunction},
    {"builtin_function_or_method", Kind::kBuiltInFunction},
    {"code", Kind::kCode},
    {"cell", Kind::kCell},
    {"frame", Kind::kFrame},
    {"generator", Kind::kGenerator},
    {"coroutine", Kind::kGenerator},
    {"async_generator", Kind::kGenerator},
    {"traceback", Kind::kTraceback},
    {"weakref", Kind::kWeakReference},
    {"weakref.ReferenceType", Kind::kWeakReference},
    {"weakproxy", Kind::kWeakReference},
    {"weakref.ProxyType", Kind::kWeakReference},
    {"weakcallableproxy", Kind::kWeakReference},
    {"weakref.CallableProxyType", Kind::kWeakReference},
    {"functools._lru_list_elem", Kind::kCacheLink},
    {"memoryview", Kind::kMemoryView},
    {"managedbuffer", Kind::kViewManager},
    {"bytearray", Kind::kByteBuffer},
    {"array.array", Kind::kByteBuffer},
    {"mmap.mmap", Kind::kByteBuffer},
    // The blocks behind locks and files are not cleared, so they are full of stale pointers.
    {"_io._IOBase", Kind::kByteBuffer},
    {"_thread.lock", Kind::kByteBuffer},
    {"_thread.RLock", Kind::kByteBuffer},
    {"numpy.ndarray", Kind::kArray},
    {"torch._C.TensorBase", Kind::kTensor},
    {"torch._C._TensorBase", Kind::kTensor},
};

// A class that the job defined may have any name. Built-in heap types have a dot in theirs.
Kind kind_by_name(const Type& type) {
  if (type.has(type_flag::kHeapType) && type.name.find('.') == std::string::npos)
    return Kind::kOther;
  for (const auto& [name, kind] : kKnownTypes) {
    if (type.name == name) return kind;
  }
  return Kind::kOther;
}

}  // namespace

// In an executable that is not position-independent, the heap lies low enough for a pointer to pass
// for a count. Objects that never die have large counts too, in 3.11 and from 3.14.
bool Types::is_pointer(uint64_t count, Address object) {
  constexpr uint64_t kStatic = 999'999'999;
  constexpr uint64_t kImmortal = uint64_t{3} << 30;
  constexpr uint64_t kDrift = 1 << 24;
  const bool is_static =
      count >= kStatic - kDrift && count < kStatic + kDrift && !memory_.is_heap(object);
  return !is_static && count != kImmortal && memory_.is_readable(count);
}

// The type of a type's type, and so on, is soon `type` itself.
bool Types::is_type(Address address) {
  constexpr int kDeepestMetatype = 4;
  for (int depth = 0; depth < kDeepestMetatype; ++depth) {
    if (!memory_.is_readable(address) || memory_.load<uint32_t>(address) == 0) return false;
    address = memory_.load(address + cpython::kObjectType);
    if (address == type_type_) return true;
    if (!memory_.is_readable(address) ||
        (memory_.load(address + type_field::kFlags) & type_flag::kIsType) == 0)
      return false;
  }
  return false;
}

const Type* Types::at(Address address, int depth) {
  constexpr int kDeepestHierarchy = 100;
  constexpr uint64_t kLargestSize = 1 << 20;
  if (const auto found = known_.find(address); found != known_.end()) return &found->second;
  if (depth == kDeepestHierarchy || !is_type(address)) return nullptr;
  Type type{.address = address,
            .name = memory_.text(memory_.load(address + type_field::kName), 160),
            .flags = memory_.load(address + type_field::kFlags),
            .basic_size = memory_.load(address + type_field::kBasicSize),
            .item_size = memory_.load(address + type_field::kItemSize),
            .weak_list_offset = memory_.load<int64_t>(address + type_field::kWeakListOffset),
            .dict_offset = memory_.load<int64_t>(address + type_field::kDictOffset)};
  if (type.basic_size < 16 || type.basic_size > kLargestSize || type.item_size > kLargestSize)
    return nullptr;
  if (minor_ < 11) type.flags &= ~type_flag::kManagedDict;
  if (minor_ < 13) type.flags &= ~type_flag::kInlineValues;
  if (const Address base = memory_.load(address + type_field::kBase)) {
    type.base = at(base, depth + 1);
    if (type.base == nullptr) return nullptr;
  }
  type.kind = kind_by_name(type);
  if (type.kind != Kind::kOther) {
    type.known_size = type.basic_size;
  } else if (type.base != nullptr) {
    type.kind = type.base->kind;
    type.known_size = type.base->known_size;
  }
  type.may_be_layer = type.name == "Module" || (type.base != nullptr && type.base->may_be_layer);
  const bool is_plain = type.kind >= Kind::kInteger && type.kind <= Kind::kBytes;
  type.is_leaf = is_plain && !type.has(type_flag::kHeapType);
  return &known_.emplace(address, std::move(type)).first->second;
}

}  // namespace memwhy::graph
