#include "heap/care/rhythm.h"

#include <algorithm>

#include "heap/core/units.h"

namespace memwhy::heap {
namespace {

// Beyond this, faulting the pages in again costs next to nothing.
constexpr Seconds kLongestGap = 45;
constexpr double kMargin = 1.5;
constexpr double kGapsRemembered = 4;

}  // namespace

void Patience::saw(Seconds now) {
  if (now - learned_ > kGapsRemembered * gap_) gap_ = 0;
  const Seconds gap = now - seen_;
  if (seen_ >= 0 && gap <= kLongestGap && gap * kMargin > gap_) {
    gap_ = std::max(gap_, gap);
    learned_ = now;
  }
  seen_ = now;
}

bool Patience::expects(Seconds now) const {
  return seen_ >= 0 && now - seen_ <= std::max(least_, kMargin * gap_);
}

int64_t Rhythm::observe(Seconds now, int64_t peak, bool is_busy) {
  if (is_busy) activity_.saw(now);
  const uint32_t reached = std::min(class_of(peak / kMiB), kLevels - 1);
  for (uint32_t level = 0; level <= reached; ++level) levels_[level].saw(now);
  if (is_resting(now)) return 0;
  uint32_t expected = kLevels - 1;
  while (expected > reached && !levels_[expected].expects(now)) --expected;
  return static_cast<int64_t>(least_of_class(expected + 1) * kMiB);
}

}  // namespace memwhy::heap
