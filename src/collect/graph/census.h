// A sample of all the bytes that a walk comes to. The choice goes by address, so two walks choose
// the same old objects, and differ only by what came or went between them.
#pragma once

#include <algorithm>
#include <vector>

#include "collect/graph/targets.h"

namespace memwhy::graph {

class Census {
 public:
  struct Entry {
    NodeId node;
    Block block;
  };

  // A block's chance is its size over the interval.
  [[nodiscard]] bool wants(Block block) const {
    uint64_t hash = block.address * 0x9e3779b97f4a7c15;
    hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
    return hash >> (64 - interval_bits_) < block.size;
  }

  void add(NodeId node, Block block) {
    entries_.push_back({node, block});
    while (entries_.size() > kMostEntries && interval_bits_ < kLargestIntervalBits) {
      ++interval_bits_;
      std::erase_if(entries_, [this](const Entry& entry) { return !wants(entry.block); });
    }
  }

  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  [[nodiscard]] Bytes weight_of(const Entry& entry) const {
    return static_cast<Bytes>(std::max(entry.block.size, uint64_t{1} << interval_bits_));
  }

 private:
  static constexpr size_t kMostEntries = 16 << 10;
  static constexpr int kLargestIntervalBits = 48;

  int interval_bits_ = 14;
  std::vector<Entry> entries_;
};

}  // namespace memwhy::graph
