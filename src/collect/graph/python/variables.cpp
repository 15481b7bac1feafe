#include "collect/graph/python/variables.h"

#include <algorithm>
#include <utility>

#include "collect/graph/python/frame.h"

namespace memwhy::graph {
namespace {

Address load_anew(Memory& memory, Address word) {
  memory.expire({word, word + 8});
  return memory.load(word);
}

Address read_variable(Python& python, const Node& owner, Slot slot) {
  Memory& memory = python.memory;
  if (slot.place() == Place::kVariable) {
    const Address word = owner.address + python.layout.frame_locals + uint64_t{8} * slot.index();
    memory.expire({word, word + 8});
    const PythonFrame frame(python, owner.address);
    return frame.is_valid() ? frame.slot(slot.index()) : 0;
  }
  if (python.type_of(owner.address) != owner.type) return 0;
  if (slot.place() == Place::kField) return load_anew(memory, owner.address + slot.index());
  const Entries entries = slot.place() == Place::kValue
                              ? python.entries_of(owner.address)
                              : python.attributes_of(owner.address, *owner.type);
  return slot.index() < entries.count ? load_anew(memory, entries.value_at(slot.index())) : 0;
}

// Brings its head into the cache, and the first items of a list. Returns a sum of its type and
// those items, or 0 if it is no object.
uint64_t read_object(Python& python, Address object) {
  constexpr uint64_t kHead = 48;
  constexpr uint64_t kFirstItems = 2048;
  Memory& memory = python.memory;
  memory.expect(object);
  memory.expire({object, object + kHead});
  const Type* type = python.type_of(object);
  if (type == nullptr) return 0;
  uint64_t sum = type->address;
  if (type->kind != Kind::kList) return sum;
  const Address items = memory.load(object + python.layout.list_items);
  const uint64_t count = std::min(python.item_count(object), kFirstItems);
  memory.expire_before(object, {items, items + 8 * count});
  for (uint64_t at = 0; at < count; ++at) sum += memory.load(items + 8 * at);
  return sum;
}

}  // namespace

bool is_variable(const Node& owner, Slot slot) {
  switch (slot.place()) {
    case Place::kVariable: return owner.kind == Reference::Kind::kFrame;
    case Place::kAttribute:
    case Place::kValue: return true;
    // Of a class with __slots__, or a closure's.
    case Place::kField: return owner.type->kind == Kind::kOther || owner.type->kind == Kind::kCell;
    default: return false;
  }
}

Address current_value(Python& python, const Node& owner, const Reference& listed,
                      const std::function<bool(Address)>& is_taken) {
  constexpr int kMostTries = 64;
  Address value = read_variable(python, owner, listed.slot);
  if (value == listed.to && is_taken(value)) return value;
  uint64_t last_sum = 0;
  for (int tries = 0; value != 0 && tries < kMostTries; ++tries) {
    const uint64_t sum = read_object(python, value);
    const Address before = std::exchange(value, read_variable(python, owner, listed.slot));
    if (value != before || sum == 0 || is_taken(value)) continue;
    if (std::exchange(last_sum, sum) == sum) break;
  }
  return value != 0 ? value : listed.to;
}

}  // namespace memwhy::graph
