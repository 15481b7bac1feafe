// The sampled blocks whose holders are wanted.
#pragma once

#include <cstdint>
#include <span>

#include "common/protocol/tables.h"

namespace memwhy::agent {

inline constexpr uint32_t kNoNode = UINT32_MAX;

class Targets {
 public:
  struct Target {
    uintptr_t begin;
    uintptr_t end;
    uint64_t weight;
    uint64_t viewed;
    uint32_t stack;
    uint32_t node;  // The first found that points into it.
  };

  // The live samples of the stacks in the request, or an even choice of them.
  explicit Targets(const protocol::Tables& tables, uint64_t born_before_ns = UINT64_MAX);

  // The target that an address lies in, if it is not yet found. Few calls get past the bit test.
  Target* wanted_at(uintptr_t address) {
    if (address < lowest_ || address >= highest_) return nullptr;
    const size_t bit = address >> kGranuleBits & (kFilterBits - 1);
    return (filter_[bit / 64] >> bit % 64 & 1) == 0 ? nullptr : look_up(address);
  }

  void mark_found(Target& target, uint32_t node, uint64_t viewed);

  // The last few are not worth a longer pause. They may be in use on some native stack.
  [[nodiscard]] bool are_found() const { return found_ >= count_ - count_ / 20; }

  [[nodiscard]] std::span<const Target> all() const { return {targets_, count_}; }

 private:
  static constexpr int kGranuleBits = 12;
  static constexpr size_t kFilterBits = 1 << 18;

  void add(const protocol::Block& block);
  void add_slices(const protocol::Block& block);
  Target* look_up(uintptr_t address);

  Target targets_[protocol::kMaxSearchTargets];  // In order of address.
  uint32_t count_ = 0;
  uint32_t found_ = 0;
  uintptr_t lowest_ = UINTPTR_MAX;
  uintptr_t highest_ = 0;
  uint64_t filter_[kFilterBits / 64] = {};
};

}  // namespace memwhy::agent
