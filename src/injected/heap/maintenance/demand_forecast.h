// Predicts how much memory the job will need again soon, which is how much is worth caching. No I/O
// and no clock.
#pragma once

#include <cstdint>

#include "injected/heap/core/kernel.h"

namespace memwhy::heap {

using kernel::Seconds;

// A timeout that each event restarts. It lasts 1.5 times the longest recent gap between events, and
// at least `shortest`.
class AdaptiveTimeout {
 public:
  explicit constexpr AdaptiveTimeout(Seconds shortest = 0) : shortest_(shortest) {}

  void record(Seconds now);
  [[nodiscard]] bool is_running(Seconds now) const;

 private:
  Seconds shortest_;
  Seconds last_event_ = -1;
  Seconds longest_gap_ = 0;  // Among recent ones.
  Seconds gap_seen_at_ = 0;
};

// Each level of live memory has a timeout, which restarts whenever the job reaches that level. The
// forecast is the highest level whose timeout is running. For a busy job that needs 1 GiB every
// 20 s, and 100 MiB in between:
//
//   time    live      forecast
//    0 s    1 GiB     1 GiB
//    5 s    100 MiB   100 MiB    the timeout for 1 GiB ends, so the cache is given back
//   20 s    1 GiB     1 GiB      the gap was 20 s, so that timeout now lasts 30 s
//   39 s    100 MiB   1 GiB      the cache is kept for the next step
//
// The forecast is 0 while the job is idle.
class DemandForecast {
 public:
  // `peak` is the most that was live since the last call, and `is_busy` whether the job did
  // anything. Returns the most that it is expected to need.
  int64_t observe(Seconds now, int64_t peak, bool is_busy);

  [[nodiscard]] bool is_idle(Seconds now) const { return !activity_.is_running(now); }

  constexpr DemandForecast() {
    for (AdaptiveTimeout& level : levels_) level = AdaptiveTimeout(kLevelTimeout);
  }

 private:
  static constexpr Seconds kLevelTimeout = 5;
  static constexpr Seconds kActivityTimeout = 1;
  static constexpr uint32_t kLevels = 384;  // The classes of sizes in MiB.

  AdaptiveTimeout activity_{kActivityTimeout};
  AdaptiveTimeout levels_[kLevels];
};

}  // namespace memwhy::heap
