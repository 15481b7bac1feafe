// How a block gets its addresses and pages, and gives them up.

#include <cstring>

#include "injected/heap/core/heap.h"

namespace memwhy::heap {
namespace {

uint32_t pages_for(size_t size) {
  return static_cast<uint32_t>(round_up(size, kPageSize) / kPageSize);
}

}  // namespace

void* Heap::allocate(size_t size, size_t alignment, bool zeroed) {
  if (size >= layout_.shard_size || alignment >= layout_.shard_size) return nullptr;
  Shard* shard = size < kLarge ? acquire_for_medium() : acquire_for_large();
  if (shard == nullptr) return nullptr;
  if (size >= kLarge) step_.note_block(static_cast<int64_t>(size));
  const bool is_new_size = static_cast<int64_t>(size) > 2 * largest_freed_;
  const Request request{zeroed, size >= kVeryLarge && (zeroed || is_new_size)};
  kernel::Range dirty{};
  void* block = place(*shard, size, std::max(alignment, Header::kRoom), request, dirty);
  enforce(*shard);
  unlock(*shard);
  if (block == nullptr) {
    purge();  // The cache may be what leaves no room.
  } else if (zeroed && dirty.size != 0) {
    const uintptr_t begin = std::max(dirty.address, reinterpret_cast<uintptr_t>(block));
    const uintptr_t end = std::max(begin, dirty.address + dirty.size);
    std::memset(reinterpret_cast<void*>(begin), 0, end - begin);
  }
  return block;
}

void* Heap::place(Shard& shard, size_t size, size_t alignment, Request request,
                  kernel::Range& dirty) {
  const Extents::Id extent = shard.extents.take(pages_for(size + alignment));
  if (extent == 0) return nullptr;
  const Pages pages = shard.extents.pages(extent);
  Pages dirty_pages;
  const kernel::Mapped outcome = back(shard, pages, request, dirty_pages);
  if (outcome == kernel::Mapped::kOccupied) shard.extents.abandon(extent);
  if (outcome == kernel::Mapped::kRefused) shard.extents.give_back(extent);
  if (outcome != kernel::Mapped::kYes) return nullptr;

  dirty = shard.store.range(dirty_pages);
  const kernel::Range range = shard.store.range(pages);
  void* block = reinterpret_cast<void*>(round_up(range.address + Header::kRoom, alignment));
  seal(block, extent, range);
  return block;
}

// Moving a cached chunk into place costs a twentieth of faulting in a new one.
kernel::Mapped Heap::back(Shard& shard, Pages pages, Request request, Pages& dirty) {
  PageStore& store = shard.store;
  const Chunks under = chunks_under(pages);
  if (request.fresh) store.release_spare(under);
  if (!store.pin(pages)) return kernel::Mapped::kRefused;
  for (Chunks run = store.first_unmapped(under); !run.empty();
       run = store.first_unmapped({run.end, under.end})) {
    const bool has_too_many = mappings_ > layout_.mapping_budget * 3 / 2;
    kernel::Mapped outcome = has_too_many ? kernel::Mapped::kRefused : store.map(run);
    if (outcome == kernel::Mapped::kYes && !request.fresh && !refill(shard, run))
      outcome = kernel::Mapped::kRefused;
    if (outcome == kernel::Mapped::kYes) {
      if (request.zeroed) {
        store.set_backing(run, Backing::kPlain);  // calloc is how programs ask for sparse tables.
      } else if (!run.empty()) {
        shard.density.choose_backing(store, run, pages);
      }
      if (!request.fresh && !store.take_cleared(run, cleared_)) outcome = kernel::Mapped::kRefused;
    }
    if (outcome != kernel::Mapped::kYes) {
      store.unpin(pages, false);
      return outcome;
    }
  }
  dirty = store.uncache(pages, request.fresh);
  return kernel::Mapped::kYes;
}

bool Heap::refill(Shard& shard, Chunks& unfilled) {
  bool is_intact = shard.store.refill(unfilled, shard.store);
  if (!is_intact || unfilled.empty()) return is_intact;
  visit_caches([&](Shard& donor) {
    is_intact = shard.store.refill(unfilled, donor.store);
    return is_intact && !unfilled.empty();
  });
  return is_intact;
}

void Heap::seal(void* block, Extents::Id extent, kernel::Range range) {
  Header& header = Header::of(block);
  const size_t offset = reinterpret_cast<uintptr_t>(block) - range.address;
  header.extent = extent;
  header.usable = range.size - offset;
  header.glibc_offset = offset - Header::kGlibcPart;
  header.glibc_size =
      (header.usable + Header::kGlibcPart - layout_.glibc_size_shortfall) | Header::kIsMapped;
  header.seal = header.seal_by(this);
}

void Heap::free(void* block) {
  Header& header = Header::of(block);
  header.glibc_size = 0;  // A second free goes to glibc, which aborts.
  Shard& shard = shard_of(block);
  if (shard.try_lock_briefly()) {
    const Extents::Id extent = header.extent;
    unpin(shard, shard.extents.pages(extent));
    shard.extents.give_back(extent);
  } else {
    shard.defer(header);
    if (!shard.try_lock()) return;
  }
  enforce(shard);
  unlock(shard);
}

void Heap::unpin(Shard& shard, Pages pages) {
  const auto bytes = static_cast<int64_t>(pages.bytes());
  if (bytes > largest_freed_) largest_freed_ = bytes;
  shard.density.before_free(shard.store, pages);
  shard.store.unpin(pages, true);
}

bool Heap::resize_in_place(void* block, size_t size) {
  if (size >= layout_.shard_size) return false;
  const Header& header = Header::of(block);
  if (size <= header.usable && header.usable - size < kPageSize) return true;
  Shard& shard = shard_of(block);
  if (!shard.try_lock_briefly()) return false;
  const Extents::Id extent = header.extent;
  const Pages before = shard.extents.pages(extent);
  bool resized = shard.extents.resize(extent, pages_for(before.bytes() - header.usable + size));
  const Pages after = shard.extents.pages(extent);
  if (after.end < before.end) unpin(shard, {after.end, before.end});
  if (after.end > before.end) {
    const Pages added{before.end, after.end};
    Pages dirty;
    resized =
        back(shard, added, {.fresh = added.bytes() >= kVeryLarge}, dirty) == kernel::Mapped::kYes;
    // This cannot fail: growing left a row to spare.
    if (!resized) static_cast<void>(shard.extents.resize(extent, before.count()));
  }
  if (resized) seal(block, extent, shard.store.range(after));
  enforce(shard);
  unlock(shard);
  return resized;
}

int Heap::sweep(int looks) {
  int found = 0;
  for (uint32_t at = 0; at < shards_used_; ++at) {
    Shard& shard = shards_[at];
    if (!shard.try_lock()) continue;
    const Extents::Id last = shard.extents.last_id();
    for (Extents::Id look = 0; look < std::min<Extents::Id>(looks, last); ++look) {
      const Extents::Id id = shard.last_swept = shard.last_swept % last + 1;
      const Pages pages = shard.extents.pages(id);
      const kernel::Range range = shard.store.range(pages);
      // Even an mmap that fails makes some watchers forget a live block.
      if (!shard.extents.is_taken(id) || kernel::is_mapped(range.address) ||
          kernel::map(range) != kernel::Mapped::kYes) {
        continue;
      }
      shard.density.before_free(shard.store, pages);
      shard.store.unpin(pages, false);
      shard.extents.give_back(id);
      ++found;
    }
    unlock(shard);
  }
  return found;
}

}  // namespace memwhy::heap
