// The slow paths that all hooks share: taking a sample, and giving one up.
#pragma once

#include <cstddef>
#include <cstdint>

#include "common/protocol/tables.h"
#include "injected/probe/sample_table.h"
#include "injected/probe/sampler.h"

namespace memwhy::probe {

// Call it when `sampler.skips(size)` was false. It is the chance with which the block is chosen,
// or 0 if the block is not to be recorded. It also follows the supervisor's requests.
double choose(Sampler& sampler, size_t size);

// `block` needs its address, size and kind, and its true footprint as its weight. It is born now
// and on this stack, unless it says otherwise.
void record(protocol::Block block, double probability);

// Held from before a block's sample is given up until its successor is recorded. One reading
// without it would say that the block had been given back.
class [[nodiscard]] Moving {
 public:
  explicit Moving(bool is_sampled);
  ~Moving();
  Moving(const Moving&) = delete;
  Moving& operator=(const Moving&) = delete;

 private:
  protocol::Tables* tables_;
};

// Held around the call that frees a block. It does nothing if the block was not sampled.
class [[nodiscard]] Freeing {
 public:
  explicit Freeing(const void* block);
  ~Freeing();
  Freeing(const Freeing&) = delete;
  Freeing& operator=(const Freeing&) = delete;

  // The block lives on, as when realloc fails.
  void cancel();
  [[nodiscard]] uint64_t born_ns() const;

 private:
  protocol::Tables* tables_ = nullptr;
  SampleTable::Slot slot_ = 0;
};

}  // namespace memwhy::probe
