// Huge pages are fast, but make a block that is barely touched wholly resident. So as the heap
// grows, a chunk now and then gets small pages as a sample. If under half of the sample turns out
// resident, new chunks get small pages too.
#pragma once

#include <cstdint>

#include "injected/heap/core/page_store.h"
#include "injected/heap/core/units.h"

namespace memwhy::heap {

class Density {
 public:
  // Chooses the pages of newly mapped chunks, which are for `block`.
  void choose_backing(PageStore& store, Chunks chunks, Pages block);

  void before_free(PageStore& store, Pages block) {
    if (!sample_.within(block).empty()) measure_sample(store);
  }

 private:
  void measure_sample(PageStore& store);

  Pages sample_;
  bool is_sparse_ = false;
  int64_t live_at_sample_ = 0;
};

}  // namespace memwhy::heap
