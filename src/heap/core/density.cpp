#include "heap/core/density.h"

namespace memwhy::heap {
namespace {

constexpr int64_t kSmallHeap = 4 * kMiB;  // A small program should not pay for huge pages.
constexpr int64_t kWitnessStride = 16 * kMiB;
constexpr uint32_t kLeastWitness = 16;

}  // namespace

void Density::settle(PageStore& store, Chunks chunks, Pages block) {
  const int64_t live = store.tally().live;
  if (live < kSmallHeap) return store.settle(chunks, Backing::kPlain);

  if (witness_.within(block).empty() && !witness_.empty() &&
      live > live_at_witness_ + kWitnessStride)
    judge(store);
  const bool is_due = is_sparse_ || live > kWitnessStride + live_at_witness_ * 5 / 4;
  const Pages candidate = block.within(pages_of(chunks.begin));
  if (is_due && witness_.empty() && candidate.count() >= kLeastWitness) {
    witness_ = candidate;
    live_at_witness_ = live;
    store.settle({chunks.begin, chunks.begin + 1}, Backing::kInterim);
    ++chunks.begin;
  }
  store.settle(chunks, is_sparse_ ? Backing::kInterim : Backing::kHuge);
}

void Density::judge(PageStore& store) {
  is_sparse_ = kernel::resident_pages(store.range(witness_)) < witness_.count() / 2;
  store.keeps_small_pages = is_sparse_;
  witness_ = {};
}

}  // namespace memwhy::heap
