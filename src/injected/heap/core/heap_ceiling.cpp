// How much the heap may keep.

#include "injected/heap/core/heap.h"

namespace memwhy::heap {
namespace {

void raise(std::atomic<int64_t>& highest, int64_t value) {
  int64_t known = highest.load(std::memory_order_relaxed);
  while (known < value && !highest.compare_exchange_weak(known, value)) continue;
}

}  // namespace

// Adds what has changed in a shard to the totals.
void Heap::report(Shard& shard) {
  const ChunkTotals& now = shard.store.totals();
  const ChunkTotals& before = shard.reported;
  if (now.live != before.live) {
    const int64_t live = live_ += now.live - before.live;
    if (now.live > before.live) {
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
int64_t Heap::excess() const {
  constexpr int64_t kMostBrief = 32 * kMiB;
  const Caching caching = controls_->caching;
  int64_t allowed = caching == Caching::kOff ? live() : std::max(live(), ceiling_.load());
  if (caching == Caching::kBrief)
    allowed = std::min(allowed, live() + std::min(live() / 4, kMostBrief));
  const int64_t slack = static_cast<int64_t>(kChunkSize) * (2 + shards_used_) +
                        allowed / (caching > Caching::kBrief ? 64 : 128);
  return live() + cached() - allowed - slack;
}

void Heap::enforce(Shard& shard) {
  const auto evict = [this](Shard& donor) {
    donor.store.evict(excess());
    report(donor);
    return excess() > 0;
  };
  report(shard);
  if (excess() > 0 && evict(shard)) visit_caches(evict);
}

void Heap::keep_at_most(int64_t bytes) {
  int64_t known = ceiling_;
  if (bytes < known) ceiling_.compare_exchange_strong(known, std::max(bytes, peak_.load()));
  if (excess() <= 0 && controls_->caching != Caching::kLazyFree) return;
  visit_caches([this](Shard& shard) {
    shard.store.evict(excess());
    return true;
  });
}

void Heap::purge() {
  visit_caches([](Shard& shard) {
    shard.store.evict(shard.store.totals().cached);
    return true;
  });
}

}  // namespace memwhy::heap
