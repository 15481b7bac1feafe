// Chooses a sampling interval that keeps samples to a few thousand a second. A GPU makes a large
// tensor in less time than its stack takes to read, so they cannot all be taken.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "common/protocol/tables.h"

namespace memwhy::probe {

// All zeros is a valid state. Races between threads only blur the count.
class Throttle {
 public:
  [[nodiscard]] uint64_t interval() const { return protocol::kFirstInterval << doublings_; }

  void count_sample(uint64_t now_ns) {
    const uint64_t elapsed = now_ns - since_ns_;
    if (++samples_ < kMostSamples && elapsed < kWindowNs) return;
    const int windows = static_cast<int>(std::min<uint64_t>(elapsed / kWindowNs, kMostDoublings));
    const int change = windows == 0 ? 1 : samples_ < kMostSamples / 3 ? -windows : 0;
    doublings_ = std::clamp(doublings_ + change, 0, kMostDoublings);
    samples_ = 0;
    since_ns_ = now_ns;
  }

 private:
  static constexpr uint64_t kWindowNs = 250'000'000;
  static constexpr uint32_t kMostSamples = 1000;
  static constexpr int kMostDoublings = 14;

  std::atomic<uint64_t> since_ns_;
  std::atomic<uint32_t> samples_;
  std::atomic<int> doublings_;
};

}  // namespace memwhy::probe
