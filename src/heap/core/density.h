// Huge pages are fast, but make a block that is barely touched wholly resident. So as the heap
// grows, a chunk now and then gets small pages, and shows how much of its block the job touches.
#pragma once

#include <cstdint>

#include "heap/core/page_store.h"
#include "heap/core/units.h"

namespace memwhy::heap {

class Density {
 public:
  // Chooses the pages of newly mapped chunks, which are for `block`.
  void settle(PageStore& store, Chunks chunks, Pages block);

  void before_free(PageStore& store, Pages block) {
    if (!witness_.within(block).empty()) judge(store);
  }

 private:
  void judge(PageStore& store);

  Pages witness_;
  bool is_sparse_ = false;
  int64_t live_at_witness_ = 0;
};

}  // namespace memwhy::heap
