// How threads share the shards.

#include "injected/heap/core/heap.h"

namespace memwhy::heap {
namespace {

thread_local uint32_t t_home = 1;

}  // namespace

void Heap::open(const Layout& layout, Controls& controls) {
  controls_ = &controls;
  shards_used_ = 2;
  layout_ = layout;
  cleared_.open(chunks_base(shards_[0]) + kChunkSize);
}

Shard* Heap::acquire_for_medium() {
  Shard& shard = shards_[0];
  if (!shard.try_lock_briefly()) return nullptr;
  if (shard.store.totals().live < kMostInMediumBlocks && (shard.is_open || open(shard)))
    return &shard;
  unlock(shard);
  return nullptr;
}

// A thread stays with a shard until it finds it busy. A new one is opened only if all are.
Shard* Heap::acquire_for_large() {
  uint32_t used = shards_used_;
  uint32_t at = t_home < used ? t_home : 1;
  bool has_lock = shards_[at].try_lock_briefly();
  for (uint32_t tries = 2; !has_lock && tries < used; ++tries) {
    at = at + 1 < used ? at + 1 : 1;
    has_lock = shards_[at].try_lock();
  }
  if (!has_lock && used < kShards && shards_[used].try_lock()) {
    has_lock = true;
    at = used;
    shards_used_.compare_exchange_strong(used, used + 1);
  }
  if (!has_lock) return nullptr;
  t_home = at;
  if (shards_[at].is_open || open(shards_[at])) return &shards_[at];
  unlock(shards_[at]);
  return nullptr;
}

// Its two tables come first. Chunk 0 is never used, since the lists take that for "none", and the
// next few are left for the cleared chunks.
bool Heap::open(Shard& shard) {
  const uintptr_t base = layout_.base + (&shard - shards_) * layout_.shard_size;
  const size_t room = layout_.shard_size / 256;
  const auto chunks = static_cast<uint32_t>(layout_.shard_size / kChunkSize);
  shard.store.open(chunks_base(shard), {base, room});
  shard.is_open = shard.extents.open({base + room, room},
                                     pages_of({1 + ClearedChunks::kPlaces, chunks - chunks / 128}));
  return shard.is_open;
}

uintptr_t Heap::chunks_base(const Shard& shard) const {
  return layout_.base + (&shard - shards_) * layout_.shard_size + layout_.shard_size / 128 -
         kChunkSize;
}

void Heap::unlock(Shard& shard) {
  do {
    if (shard.deferred.load() != nullptr) {
      for (const Header* header = shard.deferred.exchange(nullptr); header != nullptr;) {
        const Extents::Id extent = header->extent;
        header = header->next_deferred;
        unpin(shard, shard.extents.pages(extent));
        shard.extents.give_back(extent);
      }
      report(shard);
      shard.store.evict(excess());
    }
    if (controls_->caching == Caching::kLazyFree) shard.store.free_spare_lazily();
    report(shard);
    shard.locked = false;
  } while (shard.deferred.load() != nullptr && shard.try_lock());
}

void Heap::finish_frees() {
  for (uint32_t at = 0; at < shards_used_; ++at) {
    if (shards_[at].deferred.load() != nullptr && shards_[at].try_lock()) unlock(shards_[at]);
  }
}

// A shard that stays busy is left as it is: its holder may be this very thread, in a signal
// handler. The child then does without that shard.
void Heap::freeze() {
  const kernel::Seconds deadline = kernel::now() + 1;
  uint64_t frozen = 0;
  for (uint32_t at = 0; at < std::min(shards_used_ + 1, kShards); ++at) {
    Shard& shard = shards_[at];
    bool has_lock = false;
    while (!(has_lock = shard.try_lock()) && kernel::now() < deadline) kernel::sleep(50e-6);
    if (!has_lock) continue;
    frozen |= uint64_t{1} << at;
    shard.store.evict_all();
    report(shard);
  }
  frozen_ = frozen;
}

void Heap::thaw() {
  const uint64_t frozen = frozen_.exchange(0);
  for (uint32_t at = 0; at < kShards; ++at) {
    if ((frozen >> at & 1) != 0) unlock(shards_[at]);
  }
}

// Deferred frees stay so. A watcher's lock may belong to a thread that the child does not have, and
// a child that only calls exec must not wait for it.
void Heap::thaw_in_child() {
  const uint64_t frozen = frozen_.exchange(0);
  for (uint32_t at = 0; at < kShards; ++at) {
    if ((frozen >> at & 1) != 0) shards_[at].locked = false;
  }
}

}  // namespace memwhy::heap
