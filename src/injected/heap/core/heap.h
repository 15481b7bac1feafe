// The heap for large blocks. Its one rule: live and cached pages together stay under a ceiling,
// which is the peak of live memory until someone lowers it. Any call may decline, and the caller
// then turns to the next malloc.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "injected/heap/core/cleared_chunks.h"
#include "injected/heap/core/header.h"
#include "injected/heap/core/shard.h"
#include "injected/heap/core/step_watch.h"

namespace memwhy::heap {

enum class Caching : uint8_t {
  kOff,       // The ceiling is what is live.
  kLazyFree,  // As kOn, but the kernel may take the cached pages (MADV_FREE).
  kOn,
};

enum class Policy : uint8_t { kSteady, kLean };

// Set from outside the heap. A forked child must find these zeroed.
struct Controls {
  std::atomic<Caching> caching;
  std::atomic<Policy> policy;
  std::atomic<bool> clears_ahead;
  std::atomic<std::atomic<uint64_t>*> cache_size;  // Where to publish it, if anywhere.
};

struct Layout {
  uintptr_t base;  // Aligned to a chunk.
  size_t shard_size;
  int64_t mapping_budget;       // The kernel allows a process 65,530.
  size_t glibc_size_shortfall;  // From 2.43, glibc's size leaves out one header.
};

// A step that allocates and frees 300 MiB, above 100 MiB that stay live:
//
//                             live   cached   ceiling
//   at the step's peak         400        0       400
//   after its frees            100      300       400    the next step faults in no page
//   keep_at_most(150 MiB)      100       50       150    the scavenger expects to need less
class Heap {
 public:
  static constexpr uint32_t kShards = 64;
  // Medium blocks have the first shard to themselves, so that they cannot pin large ones. Whole
  // pages waste up to a quarter on them, so the heap takes only so many.
  static constexpr size_t kMedium = 16 << 10;
  static constexpr size_t kLarge = 64 << 10;
  static constexpr int64_t kMostInMediumBlocks = 128 * kMiB;
  // From here on, glibc too gives each block new pages, which cost nothing until they are touched.
  static constexpr size_t kVeryLarge = 32 * kMiB;

  void open(const Layout& layout, Controls& controls);

  // `alignment` is a power of two.
  void* allocate(size_t size, size_t alignment, bool zeroed);
  void free(void* block);
  [[nodiscard]] bool resize_in_place(void* block, size_t size);

  // For any malloc block in the heap's range.
  [[nodiscard]] bool owns(void* block) const {
    return Header::of(block).seal == Header::of(block).seal_by(this);
  }

  [[nodiscard]] int64_t live() const { return live_.load(std::memory_order_relaxed); }
  [[nodiscard]] int64_t cached() const { return cached_.load(std::memory_order_relaxed); }

  // The highest that live memory has been since the last call, or 0 if nothing was allocated.
  int64_t take_peak() { return peak_.exchange(0); }

  // Lowers the ceiling, and applies the controls.
  void keep_at_most(int64_t bytes);
  void purge();

  // Whether a step is taking new pages, and few cleared ones are left.
  [[nodiscard]] bool wants_cleared_pages() const;
  // One thread calls it, which is none of the job's.
  void clear_ahead();

  // Finishes the frees that were deferred on a shard that nobody held.
  void finish_frees();

  // Takes back blocks that glibc has unmapped. It checks `looks` blocks in each shard, and returns
  // how many it took back.
  int sweep(int looks);

  // Around fork. The cache is emptied, since both processes would have to copy it.
  void freeze();
  void thaw();
  void thaw_in_child();

 private:
  struct Request {
    bool zeroed = false;
    bool fresh = false;  // It may never be touched, so it must get no resident page.
  };

  Shard* acquire_for_medium();
  Shard* acquire_for_large();
  bool open(Shard& shard);
  [[nodiscard]] uintptr_t chunks_base(const Shard& shard) const;
  void unlock(Shard& shard);
  void report(Shard& shard);
  template <typename Visit>
  void visit_caches(Visit visit);

  void* place(Shard& shard, size_t size, size_t alignment, Request request, kernel::Range& dirty);
  kernel::Mapped back(Shard& shard, Pages pages, Request request, Pages& dirty);
  bool refill(Shard& shard, Chunks& unfilled);
  void seal(void* block, Extents::Id extent, kernel::Range range);
  void unpin(Shard& shard, Pages pages);
  [[nodiscard]] Excess excess() const;
  void enforce(Shard& shard);
  void release_cleared_after_step();

  Shard& shard_of(const void* block) {
    return shards_[(reinterpret_cast<uintptr_t>(block) - layout_.base) / layout_.shard_size];
  }

  Layout layout_{};
  Controls* controls_ = nullptr;
  std::atomic<uint32_t> shards_used_;
  std::atomic<int64_t> largest_freed_;
  std::atomic<uint64_t> frozen_;  // A bit for each shard.
  alignas(64) std::atomic<int64_t> live_;
  std::atomic<int64_t> cached_;
  std::atomic<int64_t> mappings_;
  std::atomic<int64_t> ceiling_;
  std::atomic<int64_t> peak_;
  StepWatch step_;
  ClearedChunks cleared_;
  Shard shards_[kShards];
};

// Visits each shard that has cached pages and is not in use, until `visit` returns false.
template <typename Visit>
void Heap::visit_caches(Visit visit) {
  bool continues = true;
  for (uint32_t at = 0; at < shards_used_ && continues; ++at) {
    Shard& shard = shards_[at];
    if (!shard.has_cache.load(std::memory_order_relaxed) || !shard.try_lock()) continue;
    continues = visit(shard);
    unlock(shard);
  }
}

}  // namespace memwhy::heap
