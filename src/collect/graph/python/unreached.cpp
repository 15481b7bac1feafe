#include "collect/graph/python/unreached.h"

#include <algorithm>
#include <bit>
#include <unordered_set>

namespace memwhy::graph {
namespace {

constexpr uint64_t kLinks = 16;  // PyGC_Head, which precedes each tracked object.
constexpr uint64_t kLinkFlags = 3;

}  // namespace

Unreached::Unreached(Python& python, Walk& walk) : python_(python), walk_(walk) {
  for (const Address interpreter : python.interpreters())
    collect(interpreter + python.layout.interpreter_gc);
  count_references();
  find_the_living();
}

bool Unreached::is_over() {
  constexpr size_t kBytesForEach = 80;
  if (++work_ % 4096 != 0) return false;
  // So many take seconds. They are usually a dataset that is being built, and has no variable yet.
  constexpr size_t kManyObjects = 500'000;
  if (entries_.size() > kManyObjects) walk_.give_way_to_successor();
  if (!walk_.is_over(entries_.size() * kBytesForEach)) return false;
  --work_;
  return true;
}

// The generations differ between releases, but each is a ring whose head is among the collector's
// first words.
void Unreached::collect(Address gc) {
  Memory& memory = python_.memory;
  const Range heads{gc, gc + python_.layout.gc_size};
  for (Address head = heads.begin; head < heads.end; head += 8) {
    memory.expire();
    const Address first = memory.load(head) & ~kLinkFlags;
    if (!heads.contains(first) && memory.is_heap(first) &&
        (memory.load(first + 8) & ~kLinkFlags) == head)
      collect_list(head, heads);
  }
}

// A link can lead to an object that has died since. Then it goes back a little and looks again.
void Unreached::collect_list(Address head, Range heads) {
  constexpr int kMostRepairs = 256;
  Memory& memory = python_.memory;
  std::deque<Address> recent{head};
  Address checkpoint = head;  // Brent's way to notice a loop.
  int repairs = 0;
  for (uint64_t count = 1; !recent.empty() && repairs < kMostRepairs && !is_over(); ++count) {
    const Address links = memory.load(recent.back()) & ~kLinkFlags;
    if (heads.contains(links) || links == checkpoint) return;
    const Address object = links + kLinks;
    if (!walk_.has_seen(object)) {
      const Type* type = python_.type_of(object);
      if (type == nullptr || !type->has(type_flag::kCollected)) {
        memory.expire();
        if (repairs++ % 2 == 1) recent.pop_back();
        continue;
      }
      if (entries_.try_emplace(object).second) objects_.push_back(object);
    }
    if (std::has_single_bit(count)) checkpoint = links;
    recent.push_back(links);
    if (recent.size() > kMostRepairs) recent.pop_front();
  }
  has_all_ = false;
}

template <typename Visit>
void Unreached::for_each_referent(Address object, Visit visit) {
  const Type* type = python_.type_of(object);
  bool has_more = type != nullptr && !type->is_leaf;
  for (uint64_t batch = 0; has_more && !is_over(); ++batch) {
    references_.clear();
    has_more = walk_.reader().of_object(object, *type, batch, references_);
    for (size_t at = 0; at < references_.size(); ++at) {
      const Reference reference = references_[at];
      if (reference.kind == Reference::Kind::kFrame && reference.slot.place() == Place::kFrame &&
          !walk_.has_seen(reference.to))
        walk_.reader().of_frame(reference.to, references_);
      if (reference.kind == Reference::Kind::kObject && reference.slot.place() != Place::kGuess)
        visit(reference);
    }
  }
}

// NumPy's arrays of objects are not tracked, and so hide cycles from the collector. Not from us.
void Unreached::count_references() {
  for (size_t at = 0; at < objects_.size() && !is_over(); ++at) {
    const Address object = objects_[at];
    for_each_referent(object, [&](const Reference& reference) {
      const Address to = reference.to;
      auto entry = entries_.find(to);
      if (entry == entries_.end()) {
        const Type* type = walk_.has_seen(to) ? nullptr : python_.type_of(to);
        if (type == nullptr || type->is_leaf) return;
        entry = entries_.try_emplace(to).first;
        objects_.push_back(to);
      }
      if (entry->second.references++ > 0) return;
      entry->second.referrer = object;
      entry->second.slot = reference.slot;
    });
  }
}

void Unreached::find_the_living() {
  std::vector<Address> living;
  for (const Address object : objects_) {
    Entry& entry = entries_[object];
    entry.is_held_outside =
        entry.references == 0 || python_.reference_count(object) > entry.references;
    entry.is_alive = entry.is_held_outside;
    if (entry.is_alive) living.push_back(object);
  }
  while (!living.empty() && !is_over()) {
    const Address object = living.back();
    living.pop_back();
    for_each_referent(object, [&](const Reference& reference) {
      const Address to = reference.to;
      const auto entry = entries_.find(to);
      if (entry != entries_.end() && !std::exchange(entry->second.is_alive, true))
        living.push_back(to);
    });
  }
}

bool Unreached::may_be_held_outside(Address object) const {
  const auto entry = entries_.find(object);
  return entry == entries_.end() || entry->second.is_held_outside;
}

// All garbage has a referrer, so going up must end in a loop. It begins at an instance of a class,
// which is what the reader will recognise.
std::vector<Node> Unreached::cycle_above(Address object) {
  constexpr size_t kLongestKept = 24;
  std::unordered_set<Address> seen;
  for (; seen.insert(object).second; object = entries_[object].referrer) {
    if (object == 0 || walk_.has_seen(object) || is_over()) return {};
  }
  std::vector<Node> cycle;
  for (Address member = object; cycle.empty() || member != object;
       member = entries_[member].referrer) {
    const Type* type = python_.type_of(member);
    if (type == nullptr) return {};
    cycle.push_back({member, Reference::Kind::kObject, kNoNode, entries_[member].slot, type});
  }
  std::ranges::reverse(cycle);
  std::ranges::rotate(cycle, std::ranges::max_element(cycle, {}, [](const Node& member) {
                        const Type& type = *member.type;
                        const bool is_class = type.has(type_flag::kHeapType) ||
                                              type.name.find('.') != std::string::npos;
                        return std::pair(is_class && type.kind == Kind::kOther, type.address);
                      }));
  cycle.push_back(cycle.front());
  cycle.resize(std::min(cycle.size(), kLongestKept));
  return cycle;
}

void Unreached::walk_garbage() {
  for (const Address object : objects_) {
    if (is_over()) return;
    if (entries_[object].is_alive || walk_.has_seen(object)) continue;
    std::vector<Node> cycle = cycle_above(object);
    if (cycle.empty()) continue;
    const Address first = cycle.front().address;
    walk_.from_root(Reference::Kind::kObject, first,
                    {.kind = Root::Kind::kGarbage, .cycle = std::move(cycle)});
  }
}

void Unreached::walk_held_outside() {
  for (const Address object : objects_) {
    if (is_over()) return;
    if (entries_[object].is_held_outside && !walk_.has_seen(object))
      walk_.from_root(Reference::Kind::kObject, object, {Root::Kind::kOutside});
  }
}

bool is_collector_enabled(Python& python) {
  const std::vector<Address> interpreters = python.interpreters();
  return interpreters.empty() ||
         python.memory.load<int32_t>(interpreters.front() + python.layout.interpreter_gc +
                                     python.layout.gc_enabled) != 0;
}

}  // namespace memwhy::graph
