// The sampled blocks whose holders are wanted.
#pragma once

#include <bitset>
#include <functional>
#include <span>
#include <vector>

#include "collect/graph/memory/native_heap.h"
#include "model/units.h"

namespace memwhy::graph {

using NodeId = uint32_t;
inline constexpr NodeId kNoNode = UINT32_MAX;

struct Sample {
  Block block;
  Bytes weight = 0;
  StackId stack = 0;
  bool may_have_pointers = true;  // Not so a mapping, or memory on a GPU.
  bool is_pool = false;           // A library divides it, so it has many owners.
  std::function<bool()> is_live = [] { return true; };
};

class Targets {
 public:
  struct Target : Sample {
    NodeId node = kNoNode;
    Range pool;  // That it is a slice of.
  };

  Targets(std::span<const Sample> samples, Memory& memory);

  // The one that an address lies in. Few calls get past the bit test.
  Target* at(Address address) {
    return filter_[address / kPage % filter_.size()] && bounds_.contains(address) ? look_up(address)
                                                                                  : nullptr;
  }

  [[nodiscard]] std::span<const Target> all() const { return targets_; }
  [[nodiscard]] bool are_found() const;

  // Forgets those that are still missing, if they are a trifle beside the rest. Finding one block
  // of a library's cache can take ten times as long as finding all that the job holds.
  bool give_up_if_few();

 private:
  void add_slices(const Sample& pool, Memory& memory);
  Target* look_up(Address address);

  std::vector<Target> targets_;  // In order of address.
  Range bounds_{~Address{0}, 0};
  std::bitset<1 << 18> filter_;
};

}  // namespace memwhy::graph
