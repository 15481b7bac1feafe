// Remembers the numbers of a few thousand stacks by a hash of each. It takes no lock.
#pragma once

#include <atomic>
#include <cstdint>

#include "common/protocol/tables.h"

namespace memwhy::probe {

// All zeros is the empty table.
class RecentStacks {
 public:
  // 0 if it is not known.
  [[nodiscard]] uint32_t find(uint64_t hash) const {
    const uint64_t entry = entries_[hash % kEntries].load(std::memory_order_relaxed);
    return entry / kStacks == hash / kStacks ? entry % kStacks : 0;
  }

  void add(uint64_t hash, uint32_t stack) {
    entries_[hash % kEntries].store(hash / kStacks * kStacks + stack, std::memory_order_relaxed);
  }

 private:
  static constexpr uint64_t kEntries = 1 << 13;
  static constexpr uint64_t kStacks = protocol::kMaxStackNodes;

  std::atomic<uint64_t> entries_[kEntries]{};  // The hash's high bits, and the stack.
};

}  // namespace memwhy::probe
