#include "injected/heap/maintenance/demand_forecast.h"

#include <algorithm>

#include "injected/heap/core/units.h"

namespace memwhy::heap {
namespace {

// A longer gap is not worth waiting for: faulting the pages in again is cheap beside it.
constexpr Seconds kLongestGap = 45;
constexpr double kMargin = 1.5;
constexpr double kGapsRemembered = 4;

}  // namespace

void AdaptiveTimeout::record(Seconds now) {
  if (now - gap_seen_at_ > kGapsRemembered * longest_gap_) longest_gap_ = 0;
  const Seconds gap = now - last_event_;
  if (last_event_ >= 0 && gap <= kLongestGap && gap * kMargin > longest_gap_) {
    longest_gap_ = std::max(longest_gap_, gap);
    gap_seen_at_ = now;
  }
  last_event_ = now;
}

bool AdaptiveTimeout::is_running(Seconds now) const {
  return last_event_ >= 0 && now - last_event_ <= std::max(shortest_, kMargin * longest_gap_);
}

int64_t DemandForecast::observe(Seconds now, int64_t peak, bool is_busy) {
  if (is_busy) activity_.record(now);
  const uint32_t reached = std::min(class_of(peak / kMiB), kLevels - 1);
  for (uint32_t level = 0; level <= reached; ++level) levels_[level].record(now);
  if (is_idle(now)) return 0;
  uint32_t expected = kLevels - 1;
  while (expected > reached && !levels_[expected].is_running(now)) --expected;
  return static_cast<int64_t>(least_of_class(expected + 1) * kMiB);
}

}  // namespace memwhy::heap
