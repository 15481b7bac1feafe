// The objects that the collector tracks and no variable leads to. As the collector does, it
// subtracts the references among them from their counts. What is left over comes from outside, as
// from native code, and whatever no such object leads to is garbage.
#pragma once

#include <unordered_map>
#include <vector>

#include "collect/graph/walk.h"

namespace memwhy::graph {

class Unreached {
 public:
  Unreached(Python& python, Walk& walk);

  // Whether a native pointer to this object can be what keeps it.
  [[nodiscard]] bool may_be_held_outside(Address object) const;

  // False if a list of the collector's changed too much to be followed to its end.
  [[nodiscard]] bool has_all() const { return has_all_; }

  void walk_garbage();
  void walk_held_outside();

 private:
  struct Entry {
    Address referrer = 0;
    Slot slot;  // In the referrer.
    uint32_t references = 0;
    bool is_held_outside = false;
    bool is_alive = false;
  };

  void collect(Address gc);
  void collect_list(Address head, Range heads);
  void count_references();
  void find_the_living();
  std::vector<Node> cycle_above(Address object);
  bool is_over();
  template <typename Visit>
  void for_each_referent(Address object, Visit visit);

  Python& python_;
  Walk& walk_;
  std::unordered_map<Address, Entry> entries_;
  std::vector<Address> objects_;  // In the order in which they were found.
  References references_;
  bool has_all_ = true;
  uint64_t work_ = 0;
};

// False after gc.disable().
bool is_collector_enabled(Python& python);

}  // namespace memwhy::graph
