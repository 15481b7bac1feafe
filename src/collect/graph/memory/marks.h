// Which addresses a walk has been to, in two bits for every 16 bytes of the megabytes that have
// any. Neighbours share cache lines, which makes it several times faster than a hash set.
#pragma once

#include <array>
#include <memory>
#include <unordered_map>

#include "collect/graph/memory/page_source.h"

namespace memwhy::graph {

// Open is for what a later reference may still matter to, and done for all else that was seen.
enum class Mark : uint8_t { kUnseen = 0, kOpen = 1, kDone = 3 };

class Marks {
 public:
  Mark get(Address address) {
    const Megabyte* bits = find(address, false);
    return bits == nullptr ? Mark::kUnseen
                           : Mark((*bits)[word_of(address)] >> shift_of(address) & 3);
  }

  // A mark never goes back.
  void set(Address address, Mark mark) {
    (*find(address, true))[word_of(address)] |= static_cast<uint64_t>(mark) << shift_of(address);
  }

  void close_all() {
    for (auto& [number, bits] : megabytes_) {
      for (uint64_t& word : bits) word |= (word & 0x5555'5555'5555'5555) << 1;
    }
  }

  [[nodiscard]] size_t bytes() const { return megabytes_.size() * sizeof(Megabyte); }

 private:
  using Megabyte = std::array<uint64_t, 2048>;

  static size_t word_of(Address address) { return (address >> 9) % 2048; }
  static int shift_of(Address address) { return static_cast<int>((address >> 4) % 32 * 2); }

  Megabyte* find(Address address, bool create) {
    auto& [number, bits] = recent_[(address >> 20) % recent_.size()];
    if (number == address >> 20 && bits != nullptr) return bits;
    if (!create && !megabytes_.contains(address >> 20)) return nullptr;
    number = address >> 20;
    return bits = &megabytes_[number];
  }

  std::unordered_map<uint64_t, Megabyte> megabytes_;
  std::array<std::pair<uint64_t, Megabyte*>, 4096> recent_{};
};

}  // namespace memwhy::graph
