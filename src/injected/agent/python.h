// Reads Python objects. Nothing here runs Python code, allocates, or writes a reference count.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

#include "injected/agent/native_memory.h"
#include "injected/cpython/interpreter.h"

namespace memwhy::agent {

using Object = uintptr_t;

// The parts of the C API that the agent uses.
struct Api {
  int (*take_gil)();
  void (*release_gil)(int);
  Object (*modules)();
  Object (*module_dict)(Object);
  int (*dict_next)(Object, ptrdiff_t*, Object*, Object*);
  uintptr_t (*main_interpreter)();
  uintptr_t (*first_thread)(uintptr_t);
  uintptr_t (*next_thread)(uintptr_t);
  int (*disable_collector)();
  int (*enable_collector)();
  Object (*new_list)(ptrdiff_t);
  void (*release)(Object);
  void (*clear_error)();
  long long (*to_integer)(Object, int*);
  Object type_type;

  // False if any is missing.
  bool bind();
};

// Offsets in PyTypeObject, which are the same in every supported version.
namespace type_field {
inline constexpr int kName = 24;
inline constexpr int kBasicSize = 32;
inline constexpr int kFlags = 168;
inline constexpr int kTraverse = 184;
inline constexpr int kWeakListOffset = 208;
inline constexpr int kMembers = 240;
inline constexpr int kBase = 256;
inline constexpr int kDict = 264;
inline constexpr int kDictOffset = 288;
inline constexpr int kIsCollected = 328;
}  // namespace type_field

namespace type_flag {
inline constexpr uint64_t kInlineValues = 1 << 2;
inline constexpr uint64_t kManagedDict = 1 << 4;
inline constexpr uint64_t kHeapType = 1 << 9;
inline constexpr uint64_t kCollected = 1 << 14;
inline constexpr uint64_t kIsType = uint64_t{1} << 31;
}  // namespace type_flag

// The built-in type that an object's type is or extends.
enum class Kind : uint8_t {
  kOther,  // It may own native memory.
  kAtom,   // It refers to nothing of interest.
  kInteger,
  kFloat,
  kString,
  kList,
  kTuple,
  kDict,
  kSet,
  kDeque,
  kType,
  kModule,
  kFunction,
  kBuiltInFunction,
  kCell,
  kFrame,
  kGenerator,
  kTraceback,
  kArray,  // NumPy's.
  kMemoryView,
  kPlain,  // tp_traverse tells all about it.
};

inline Object type_of(Object object) { return load(object + cpython::kObjectType); }
inline uint64_t flags_of(Object type) { return load(type + type_field::kFlags); }
inline size_t size_of(Object object) { return load(object + cpython::kObjectSize); }
inline const char* name_of(Object type) { return load<const char*>(type + type_field::kName); }

class Python {
 public:
  Python(const cpython::Layout& layout, const Api& api, NativeMemory& memory, Budget& budget)
      : layout(layout), api(api), memory_(memory), kinds_(budget) {}

  const cpython::Layout& layout;
  const Api& api;

  Kind kind_of(Object object);

  // Whether a word that came from native memory points to a live object.
  bool is_object(uintptr_t address);

  [[nodiscard]] std::span<const Object> items_of_tuple(Object tuple) const {
    return {reinterpret_cast<const Object*>(tuple + layout.tuple_items), size_of(tuple)};
  }

  // -1 for what is not a container.
  int64_t length_of(Object object);

  size_t read_text(Object string, std::span<char> out);
  Object look_up(Object dict, const char* key);

  // Calls `visit(referent)` until it returns false.
  template <typename Visit>
  static void traverse(Object object, Visit&& visit) {
    using Traverse = int (*)(Object, int (*)(Object, void*), void*);
    if (!is_collected(object)) return;
    const auto forward = [](Object referent, void* closure) {
      return referent == 0 || (*static_cast<std::remove_reference_t<Visit>*>(closure))(referent)
                 ? 0
                 : 1;
    };
    load<Traverse>(type_of(object) + type_field::kTraverse)(object, forward, &visit);
  }

 private:
  static bool is_collected(Object object);

  NativeMemory& memory_;
  Memo<Kind> kinds_;
};

}  // namespace memwhy::agent
