#include "injected/heap/core/page_store.h"

namespace memwhy::heap {
namespace {

// The first run of neighbours that pass the test, or an empty one.
template <typename Test>
Chunks first_run(Chunks among, Test test) {
  Chunks run{among.begin, among.begin};
  while (run.begin < among.end && !test(run.begin)) run.end = ++run.begin;
  while (run.end < among.end && test(run.end)) ++run.end;
  return run;
}

}  // namespace

void PageStore::open(uintptr_t base, kernel::Range table) {
  base_ = base;
  chunks_.open(table);
}

bool PageStore::pin(Pages pages) {
  const Chunks under = chunks_under(pages);
  if (!chunks_.cover(under)) return false;
  for (uint32_t index = under.begin; index < under.end; ++index) {
    chunks_.change(index,
                   [&](Chunk& chunk) { chunk.live += pages.within(pages_of(index)).count(); });
  }
  return true;
}

Chunks PageStore::first_unmapped(Chunks among) const {
  return first_run(among, [&](uint32_t at) { return chunks_[at].backing == Backing::kUnmapped; });
}

bool PageStore::refill(Chunks& unfilled, PageStore& donor) {
  while (!unfilled.empty() && donor.has_spare() && !short_of_mappings) {
    // The newest are the likeliest to be asked for again where they lie.
    const Chunks source = donor.spare_around(donor.chunks_.spare().oldest, unfilled.count(), true);
    if (!kernel::move(donor.range(source), range(unfilled).address)) {
      donor.release(source);  // The job may have split it, by mprotect or mlock.
      if (kernel::unmap(range(unfilled)) && map(unfilled) != kernel::Mapped::kYes) return false;
      continue;
    }
    ++moves_;
    for (uint32_t index = source.begin; index < source.end; ++index) {
      chunks_.change(unfilled.begin++, [&](Chunk& chunk) {
        chunk.cached = donor.chunks_[index].cached;
        chunk.backing = donor.chunks_[index].backing;
        chunk.origin = moves_;
      });
      donor.chunks_.change(index, [](Chunk& chunk) { chunk = {}; });
    }
  }
  return true;
}

void PageStore::set_backing(Chunks chunks, Backing backing) {
  if (backing == Backing::kHuge && !chunks.empty()) kernel::prefer_huge_pages(range(chunks));
  for (uint32_t index = chunks.begin; index < chunks.end; ++index) {
    chunks_.change(index, [&](Chunk& chunk) { chunk.backing = backing; });
  }
}

bool PageStore::take_cleared(Chunks chunks, ClearedChunks& cleared) {
  for (uint32_t index = chunks.begin; index < chunks.end && cleared.count() > 0; ++index) {
    if (chunks_[index].backing != Backing::kHuge) continue;
    const kernel::Range place = range(pages_of(index));
    if (!cleared.move_one(place.address))
      return kernel::is_mapped(place.address) || kernel::map(place) == kernel::Mapped::kYes;
    chunks_.change(index, [&](Chunk& chunk) { chunk.origin = ++moves_; });
  }
  return true;
}

Pages PageStore::uncache(Pages pages, bool drop) {
  Pages dirty;
  const Chunks under = chunks_under(pages);
  for (uint32_t index = under.begin; index < under.end; ++index) {
    const Pages part = pages.within(pages_of(index));
    chunks_.change(index, [&](Chunk& chunk) {
      // The first touch of a new huge page makes all of it resident.
      const bool is_new = chunk.live == part.count() && chunk.cached.count() == 0;
      for (Pages run = chunk.cached.first_run(part); !run.empty();
           run = chunk.cached.first_run({run.end, part.end})) {
        if (drop) kernel::drop(range(run));
        if (!drop) dirty = dirty.joined(run);
      }
      if (is_new && chunk.backing == Backing::kHuge) chunk.cached.add(pages_of(index));
      chunk.cached.remove(part);
      chunk.lazily_freed = false;
    });
  }
  return dirty;
}

void PageStore::unpin(Pages pages, bool used) {
  const Chunks under = chunks_under(pages);
  for (uint32_t index = under.begin; index < under.end; ++index) {
    const Pages part = pages.within(pages_of(index));
    chunks_.change(index, [&](Chunk& chunk) {
      chunk.live -= part.count();
      if (used) chunk.cached.add(part);
    });
  }
  const auto is_useless = [&](uint32_t index) {
    const Chunk& chunk = chunks_[index];
    if (chunk.live != 0 || chunk.backing == Backing::kUnmapped) return false;
    return !used || chunk.backing == Backing::kSplit ||
           (chunk.backing == Backing::kInterim && !keeps_small_pages);
  };
  for (Chunks run = first_run(under, is_useless); !run.empty();
       run = first_run({run.end, under.end}, is_useless)) {
    release(run);
  }
}

void PageStore::release_spare(Chunks among) {
  if (!chunks_.cover(among)) return;
  const auto is_spare = [&](uint32_t index) { return chunks_[index].is_spare(); };
  for (Chunks run = first_run(among, is_spare); !run.empty();
       run = first_run({run.end, among.end}, is_spare)) {
    release(run);
  }
}

// Evicting part of a chunk splits its huge page, so spare chunks go first. The last spare one is
// kept longest. Otherwise a loop that allocates one block would fault in a new chunk each time.
void PageStore::evict(Excess excess) {
  const int64_t goal = std::max<int64_t>(0, totals().cached - excess.bytes);
  const int64_t urgent_goal = std::max<int64_t>(0, totals().cached - excess.urgent);
  while (totals().cached > goal) {
    const List& spare = chunks_.spare();
    if (spare.oldest == spare.newest && !chunks_.partly_cached().empty()) {
      if (totals().cached <= urgent_goal) return;
      evict_part(emptiest_of_oldest());
    } else {
      const size_t most = round_up(totals().cached - goal, kChunkSize) / kChunkSize;
      release(spare_around(spare.oldest, static_cast<uint32_t>(most), false));
    }
  }
}

void PageStore::free_spare_lazily() {
  for (uint32_t index = chunks_.spare().newest; index != 0 && !chunks_[index].lazily_freed;) {
    Chunks run{index + 1, index + 1};
    for (; index != 0 && index + 1 == run.begin; index = chunks_[index].older) {
      chunks_.mark_lazily_freed(--run.begin);
    }
    kernel::free_lazily(range(run));
  }
}

Chunks PageStore::spare_around(uint32_t index, uint32_t most, bool one_mapping) const {
  const auto joins = [&](uint32_t other) {
    return chunks_[other].is_spare() && (!one_mapping || chunks_[other].continues(chunks_[index]));
  };
  Chunks run{index, index + 1};
  while (run.count() < most && joins(run.end)) ++run.end;
  while (run.count() < most && joins(run.begin - 1)) --run.begin;
  return run;
}

// The chunk that gives back most for the huge page that must be split.
uint32_t PageStore::emptiest_of_oldest() const {
  constexpr int kMostLooks = 64;
  uint32_t best = chunks_.partly_cached().oldest;
  uint32_t index = best;
  for (int looks = 0; index != 0 && looks < kMostLooks; index = chunks_[index].newer, ++looks) {
    const bool is_in_use = index == chunks_.partly_cached().newest;
    if (!is_in_use && chunks_[index].cached.count() > chunks_[best].cached.count()) best = index;
  }
  return best;
}

void PageStore::release(Chunks chunks) {
  const bool unmapped = !short_of_mappings && kernel::unmap(range(chunks));
  if (!unmapped) kernel::drop(range(chunks));
  for (uint32_t index = chunks.begin; index < chunks.end; ++index) {
    chunks_.change(index, [&](Chunk& chunk) {
      chunk.cached = {};
      if (unmapped) chunk = {};
    });
  }
}

void PageStore::evict_part(uint32_t index) {
  const Pages all = pages_of(index);
  chunks_.change(index, [&](Chunk& chunk) {
    Pages run = chunk.cached.first_run(all);
    if (chunk.backing != Backing::kSplit && !short_of_mappings) {
      kernel::split_huge_page(range(all).address, range(run).address);
      chunk.backing = Backing::kSplit;
    }
    for (; !run.empty(); run = chunk.cached.first_run({run.end, all.end})) kernel::drop(range(run));
    chunk.cached = {};
  });
}

}  // namespace memwhy::heap
