// Sorts the tracked objects that the walk did not reach, as the collector would: those with more
// references than the others account for are held from outside, and the rest are garbage.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "injected/agent/python.h"
#include "injected/agent/walk.h"

namespace memwhy::agent {

class Unreached {
 public:
  Unreached(Python& python, Walk& walk, Budget& budget)
      : python_(python), walk_(walk), budget_(budget), objects_(budget) {}

  // `youngest` is the head of the collector's first list. The other two follow it.
  void walk_from(uintptr_t youngest);

  // The cycle that keeps a piece of garbage, in the order of its references. It fills at most
  // `out`.
  size_t cycle_above(Object object, std::span<Object> out);

 private:
  struct Entry {
    Object object;
    Object referrer;
    uint32_t references;
  };

  void collect(uintptr_t youngest);
  void count_references();
  [[nodiscard]] Entry* find(Object object) const;
  [[nodiscard]] Object referrer_of(Object object) const;

  Python& python_;
  Walk& walk_;
  Budget& budget_;
  Array<Entry> objects_;  // In order of address.
};

}  // namespace memwhy::agent
