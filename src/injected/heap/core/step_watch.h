// Tells `lean` whether the job is within a step, where the pages that it frees are soon needed
// again. It goes by how far live memory is above its floor, which is its level between steps:
//
//   live        _/\/\_         _/\/\_
//             _/      |      _/      |
//   floor   _/        |_____/        |____
//
// Threads may race here. It only guides how much is cached.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

namespace memwhy::heap {

class StepWatch {
 public:
  // Memory that has never been this high may be here to stay, as a model's weights are.
  void note_live(int64_t live, bool is_record) {
    if (is_record || live < floor_) floor_.store(live, std::memory_order_relaxed);
  }
  void note_block(int64_t size) {
    block_size_.store(std::max(size, block_size_ - block_size_ / 16), std::memory_order_relaxed);
  }
  // Called ten times a second, it lets the floor follow a level that has risen for good.
  void age(int64_t live) { floor_ += height(live) / 64; }

  [[nodiscard]] int64_t height(int64_t live) const { return live - floor_; }
  // That of the largest recent block.
  [[nodiscard]] int64_t block_size() const { return block_size_; }

 private:
  std::atomic<int64_t> floor_;
  std::atomic<int64_t> block_size_;
};

}  // namespace memwhy::heap
