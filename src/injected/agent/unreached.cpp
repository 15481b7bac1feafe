#include "injected/agent/unreached.h"

#include <algorithm>

#include "injected/agent/sandbox.h"

namespace memwhy::agent {
namespace {

constexpr int kGenerations = 3;
constexpr uintptr_t kGenerationSize = 24;
constexpr uintptr_t kLinksSize = 16;  // PyGC_Head, which precedes each tracked object.
constexpr uintptr_t kLinkFlags = 3;

}  // namespace

void Unreached::walk_from(uintptr_t youngest) {
  const bool sorted = attempt([&] {
    collect(youngest);
    std::ranges::sort(objects_, {}, &Entry::object);
    count_references();
  });
  if (!sorted) budget_.run_out_of_time();
  for (const Node::Role role : {Node::kOutside, Node::kGarbage}) {
    for (uint32_t at = 0; at < objects_.size() && !walk_.is_over(); ++at) {
      const Entry& entry = objects_[at];
      const bool held_outside = load<uint32_t>(entry.object) > entry.references;
      if (held_outside == (role == Node::kOutside) && walk_.fence_off(entry.object))
        walk_.from_root(entry.object, role);
    }
    walk_.follow_rest();
  }
}

// Each link is a cache miss, and going from both ends takes two at once.
void Unreached::collect(uintptr_t youngest) {
  const auto take = [this](uintptr_t links) {
    if (!walk_.has_visited(links + kLinksSize)) objects_.push({links + kLinksSize, 0, 0});
  };
  for (int generation = 0; generation < kGenerations; ++generation) {
    uintptr_t front = youngest + generation * kGenerationSize;
    uintptr_t back = front;
    while (!budget_.is_spent()) {
      front = load(front) & ~kLinkFlags;
      if (front == back) break;
      take(front);
      back = load(back + 8) & ~kLinkFlags;
      if (back == front) break;
      take(back);
    }
  }
}

void Unreached::count_references() {
  for (const Entry& entry : objects_) {
    if (budget_.is_spent()) return;
    Python::traverse(entry.object, [&](Object referent) {
      if (Entry* found = find(referent)) {
        ++found->references;
        if (found->referrer == 0) found->referrer = entry.object;
      }
      return !budget_.is_spent();
    });
  }
}

Unreached::Entry* Unreached::find(Object object) const {
  Entry* entry = std::ranges::lower_bound(objects_, object, {}, &Entry::object);
  return entry != objects_.end() && entry->object == object ? entry : nullptr;
}

Object Unreached::referrer_of(Object object) const {
  const Entry* entry = find(object);
  return entry != nullptr ? entry->referrer : 0;
}

size_t Unreached::cycle_above(Object object, std::span<Object> out) {
  // All garbage has a referrer, so going up must end in a loop. This is Floyd's way to enter it.
  Object slow = referrer_of(object);
  for (Object fast = referrer_of(slow); slow != fast; fast = referrer_of(referrer_of(fast)))
    slow = referrer_of(slow);
  if (slow == 0) return 0;

  // Begin at an instance of a class, which is what the reader will recognise.
  Object start = slow;
  for (Object member = referrer_of(slow); member != slow; member = referrer_of(member)) {
    const auto rank = [this](Object candidate) {
      const bool of_class = (flags_of(type_of(candidate)) & type_flag::kHeapType) != 0;
      return std::pair(of_class && python_.kind_of(candidate) == Kind::kOther, type_of(candidate));
    };
    if (rank(member) > rank(start)) start = member;
  }
  // Going up lists it backwards, so the last few seen are the first few after the start.
  size_t length = 0;
  Object member = start;
  do {
    member = referrer_of(member);
    std::shift_right(out.begin(), out.end(), 1);
    out[0] = member;
    ++length;
  } while (member != start);
  return std::min(length, out.size());
}

}  // namespace memwhy::agent
