// An edge of the object graph, as the reader of one object or block reports it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "collect/graph/memory/page_source.h"

namespace memwhy::graph {

// Where in its owner a reference lies. The index is enough to name it later.
class Slot {
 public:
  enum class Place : uint8_t {
    kOther,
    kItem,  // Of a list, a tuple, a deque or an array.
    kKey,   // The index is that of a dict's entry.
    kValue,
    kField,       // The index is an offset.
    kAttribute,   // Of an instance whose class keeps the names.
    kAttributes,  // The dict that has them.
    kVariable,
    kOperand,  // On a frame's stack.
    kFrame,    // Of a generator or a frame object.
    kClass,
    kNative,  // A pointer that is known to own what it points to.
    kGuess,   // Any other word that looks like a pointer.
    kFar,     // Many references, left out.
  };

  Slot() = default;
  Slot(Place place, uint64_t index = 0)
      : bits_(static_cast<uint32_t>(std::min<uint64_t>(index, kLastIndex) << 4) |
              static_cast<uint32_t>(place)) {}

  [[nodiscard]] Place place() const { return Place(bits_ & 15); }
  [[nodiscard]] uint32_t index() const { return bits_ >> 4; }

 private:
  static constexpr uint64_t kLastIndex = (1 << 28) - 1;
  uint32_t bits_ = 0;
};
using Place = Slot::Place;

struct Reference {
  enum class Kind : uint8_t {
    kObject,
    kFrame,
    kBlock,    // Of native code. Its words may be pointers.
    kPayload,  // Numbers or text, which are never read.
    kBuffer,   // A part of its owner, such as a list's array of items.
  };

  Reference(Kind kind, Address to, Slot slot = {}, uint64_t size = 0)
      : to(to), kind(kind), slot(slot), size_in_words(std::min<uint64_t>(size / 8, UINT32_MAX)) {}

  [[nodiscard]] uint64_t size() const { return uint64_t{size_in_words} * 8; }

  Address to : 56;
  Kind kind : 8;
  Slot slot;
  uint32_t size_in_words;  // Of the last three kinds. 0 if it is not known.
};
using References = std::vector<Reference>;

}  // namespace memwhy::graph
