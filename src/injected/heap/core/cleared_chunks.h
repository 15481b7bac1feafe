// A few chunks that the scavenger has faulted in on an idle core. Moving one under a new block
// spares the job's thread the time that the kernel takes to clear it.
#pragma once

#include <atomic>
#include <cstdint>

#include "injected/heap/core/kernel.h"
#include "injected/heap/core/units.h"

namespace memwhy::heap {

class ClearedChunks {
 public:
  static constexpr uint32_t kPlaces = 6;

  void open(uintptr_t base) { base_ = base; }

  // Only one thread may call it at a time.
  void fill();
  void release();

  [[nodiscard]] uint32_t count() const;
  // Replaces the chunk at `to` with a cleared one. If it fails, that chunk may be unmapped.
  [[nodiscard]] bool move_one(uintptr_t to);

 private:
  [[nodiscard]] kernel::Range range(uint32_t place) const {
    return {base_ + place * kChunkSize, kChunkSize};
  }

  uintptr_t base_ = 0;
  // A bit for each place. Whoever takes it out of `ready_` owns the chunk until it is unmapped.
  std::atomic<uint32_t> mapped_;
  std::atomic<uint32_t> ready_;
};

}  // namespace memwhy::heap
