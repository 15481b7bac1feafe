// How much the heap may keep.

#include "injected/heap/core/heap.h"

namespace memwhy::heap {
namespace {

constexpr int64_t kStepHeight = 32 * kMiB;  // A lower one is not worth clearing ahead for.

void raise(std::atomic<int64_t>& highest, int64_t value) {
  int64_t known = highest.load(std::memory_order_relaxed);
  while (known < value && !highest.compare_exchange_weak(known, value)) continue;
}

// Between steps, enough for the temporaries of one operation. Within a step, also for the next few.
Excess lean_excess(int64_t cached, int64_t live, const StepWatch& step) {
  const int64_t most = std::max(std::min<int64_t>(live / 4, 32 * kMiB), 2 * step.height(live));
  const int64_t useful = std::max<int64_t>(64 * kMiB, 3 * step.block_size());
  return {cached - std::min(most, useful), cached - most};
}

}  // namespace

// Adds what has changed in a shard to the totals.
void Heap::report(Shard& shard) {
  const ChunkTotals& now = shard.store.totals();
  const ChunkTotals& before = shard.reported;
  if (now.live != before.live) {
    const int64_t live = live_ += now.live - before.live;
    const bool has_risen = now.live > before.live;
    step_.note_live(live, has_risen && live > ceiling_);
    if (has_risen) {
      raise(ceiling_, live);
      raise(peak_, live);
    }
  }
  if (now.cached != before.cached) {
    const int64_t cached = cached_ += now.cached - before.cached;
    shard.has_cache.store(now.cached > 0, std::memory_order_relaxed);
    if (std::atomic<uint64_t>* cache_size = controls_->cache_size)
      cache_size->store(cached, std::memory_order_relaxed);
  }
  if (now.mappings != before.mappings) mappings_ += now.mappings - before.mappings;
  shard.store.short_of_mappings = mappings_ > layout_.mapping_budget;
  shard.reported = now;
}

// Blocks do not fill chunks exactly, and without some slack the heap would split huge pages that
// it is about to use.
Excess Heap::excess() const {
  const int64_t live = this->live();
  const int64_t allowed =
      controls_->caching == Caching::kOff ? live : std::max(live, ceiling_.load());
  const int64_t cached = this->cached() - static_cast<int64_t>(kChunkSize) * (1 + shards_used_);
  const int64_t over = live + cached - allowed;
  const Excess steady{over - allowed / 64, over - allowed / 32};
  if (controls_->policy == Policy::kSteady) return steady;
  const Excess lean = lean_excess(cached, live, step_);
  return {std::max(steady.bytes, lean.bytes), std::max(steady.urgent, lean.urgent)};
}

void Heap::enforce(Shard& shard) {
  const auto evict = [this](Shard& donor) {
    donor.store.evict(excess());
    report(donor);
    return excess().bytes > 0;
  };
  report(shard);
  if (excess().bytes > 0 && evict(shard)) visit_caches(evict);
  release_cleared_after_step();
}

void Heap::release_cleared_after_step() {
  if (!controls_->clears_ahead || step_.height(live()) < kStepHeight / 4) cleared_.release();
}

void Heap::keep_at_most(int64_t bytes) {
  int64_t known = ceiling_;
  if (bytes < known) ceiling_.compare_exchange_strong(known, std::max(bytes, peak_.load()));
  step_.age(live());
  release_cleared_after_step();
  if (excess().bytes <= 0 && controls_->caching != Caching::kLazyFree) return;
  visit_caches([this](Shard& shard) {
    shard.store.evict(excess());
    return true;
  });
}

// Each cleared chunk becomes a mapping of its own.
bool Heap::wants_cleared_pages() const {
  return controls_->clears_ahead && cleared_.count() <= ClearedChunks::kPlaces / 2 &&
         step_.height(live()) > kStepHeight && mappings_ < layout_.mapping_budget / 2;
}

void Heap::clear_ahead() {
  if (wants_cleared_pages()) cleared_.fill();
  release_cleared_after_step();
}

void Heap::purge() {
  cleared_.release();
  visit_caches([](Shard& shard) {
    shard.store.evict_all();
    return true;
  });
}

}  // namespace memwhy::heap
