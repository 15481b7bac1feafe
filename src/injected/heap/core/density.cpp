#include "injected/heap/core/density.h"

namespace memwhy::heap {
namespace {

constexpr int64_t kSmallHeap = 4 * kMiB;  // A small program should not pay for huge pages.
constexpr int64_t kSampleStride = 16 * kMiB;
constexpr uint32_t kSmallestSample = 16;

}  // namespace

void Density::choose_backing(PageStore& store, Chunks chunks, Pages block) {
  const int64_t live = store.totals().live;
  if (live < kSmallHeap) return store.set_backing(chunks, Backing::kPlain);

  if (sample_.within(block).empty() && !sample_.empty() && live > live_at_sample_ + kSampleStride)
    measure_sample(store);
  const bool is_due = is_sparse_ || live > kSampleStride + live_at_sample_ * 5 / 4;
  const Pages candidate = block.within(pages_of(chunks.begin));
  if (is_due && sample_.empty() && candidate.count() >= kSmallestSample) {
    sample_ = candidate;
    live_at_sample_ = live;
    store.set_backing({chunks.begin, chunks.begin + 1}, Backing::kInterim);
    ++chunks.begin;
  }
  store.set_backing(chunks, is_sparse_ ? Backing::kInterim : Backing::kHuge);
}

void Density::measure_sample(PageStore& store) {
  is_sparse_ = kernel::resident_pages(store.range(sample_)) < sample_.count() / 2;
  store.keeps_small_pages = is_sparse_;
  sample_ = {};
}

}  // namespace memwhy::heap
