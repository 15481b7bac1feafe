// The live samples: slots in shared memory, and private indexes that find them by address.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "common/protocol/tables.h"
#include "injected/probe/spin_lock.h"

namespace memwhy::probe {

// All zeros is the empty table. Slot 0 means "none".
class SampleTable {
 public:
  using Slot = uint32_t;

  // The cost of nearly every free. It reads one bit, as the buckets would not stay in the cache.
  [[gnu::always_inline]] bool may_hold(const void* block) const {
    const size_t bucket = bucket_of(reinterpret_cast<uintptr_t>(block));
    return (in_use_[bucket / 64].load(std::memory_order_relaxed) >> bucket % 64 & 1) != 0;
  }

  // Exact, and takes no lock unless a removal gets in the way.
  bool holds(protocol::Tables& tables, uintptr_t address);

  // `probability` is the chance with which the block was chosen. Its weight is set from that.
  void add(protocol::Tables& tables, protocol::Block block, double probability, uint64_t now_ns);

  // A free takes two steps. The address must be forgotten first, as another thread may get it at
  // once. The recorder must see the block until it is gone, or its pages would look retained.
  Slot detach(protocol::Tables& tables, uintptr_t address);
  void release(protocol::Tables& tables, Slot slot);
  void reattach(protocol::Tables& tables, Slot slot);

  // Removes a range from the mappings that overlap it. Returns the first as it was, if any.
  protocol::Block unmap(protocol::Tables& tables, uintptr_t begin, uintptr_t end);
  [[nodiscard]] bool has_mappings() const { return mapping_count_ != 0; }

  // Makes the present a high of this memory, which none replaces until the recorder has taken it.
  void hold_high(protocol::Tables& tables, uint8_t device, uint64_t now_ns);

 private:
  static constexpr size_t kBuckets = size_t{1} << 17;
  static size_t bucket_of(uintptr_t address) { return (address >> 7 ^ address >> 22) % kBuckets; }

  // Of one memory. common/protocol/peaks.h has an example.
  struct Level {
    uint64_t live;
    uint64_t highest;
    Slot freed_first;  // A chain of the blocks that were live at the latest high, and are freed.
    Slot freed_last;
  };

  // These need the lock.
  void write(protocol::Tables& tables, Slot slot, const protocol::Block& block);
  void note_high(protocol::Tables& tables, uint8_t device, uint64_t now_ns);
  void follow_recorder(protocol::Tables& tables, uint8_t device);
  void reuse_freed(Level& level);
  Slot take_slot(protocol::Tables& tables);
  void free_slot(protocol::Tables& tables, Slot slot);
  void link(protocol::Tables& tables, Slot slot);
  Slot unlink(protocol::Tables& tables, uintptr_t address);
  void update_in_use(size_t bucket);
  uint32_t first_mapping_after(const protocol::Tables& tables, uintptr_t address) const;
  void remove_mapping(protocol::Tables& tables, uint32_t position);
  void thin(protocol::Tables& tables);

  std::atomic<uint64_t> in_use_[kBuckets / 64]{};  // A bit for each bucket that is not empty.
  std::atomic<Slot> buckets_[kBuckets]{};
  std::atomic<Slot> chain_[protocol::kMaxSamples]{};  // Of a bucket, or of the free slots.
  float probability_[protocol::kMaxSamples]{};        // 0 while free, negated while detached.
  Slot mappings_[protocol::kMaxSamples]{};            // In order of address.
  uint32_t mapping_count_{};
  std::atomic<uint32_t> removals_;
  Slot free_slots_{};
  Level levels_[1 + protocol::kMaxDevices]{};
  uint64_t random_{};
  SpinLock lock_;
};

}  // namespace memwhy::probe
