#include "injected/heap/maintenance/trimmer.h"

#include <algorithm>

#include "injected/heap/core/units.h"

namespace memwhy::heap {
namespace {

using kernel::Seconds;

constexpr Seconds kShortestRest = 1;
constexpr double kIdleShare = 0.005;  // Of a core, at most what the scavenger itself uses.

// A trim holds an arena's lock. Faulting the pages in again takes about four times as long, so
// this keeps the whole cost to 1%.
constexpr double kRestPerWork = 500;
constexpr double kRestPerWorkWhenIdle = 10;
constexpr double kRestPerWorkWhenGrowing = 10;
constexpr int64_t kLeastGrowth = 2 * kMiB;

}  // namespace

void Trimmer::trim_if_due(Seconds now, bool is_idle) {
  const Seconds rested = now - trimmed_;
  const double rest_per_work = is_idle ? kRestPerWorkWhenIdle : kRestPerWork;
  if (rested < std::max(kShortestRest, cost_ * rest_per_work)) return;
  const bool has_run = kernel::process_time() - work_ > kIdleShare * rested;
  if (is_idle && was_idle_ && !has_run) return;
  needed_ = trim(now);
  work_ = kernel::process_time();
  was_idle_ = is_idle;
}

void Trimmer::trim_if_grown(Seconds now) {
  if (!has_helped_ && now - trimmed_ < cost_ * kRestPerWorkWhenGrowing) return;
  const int64_t before = read_size_();
  const int64_t margin = needed_ / 16 + kLeastGrowth;
  if (before < needed_ + margin) return;
  const int64_t after = trim(now);
  has_helped_ = before - after > margin;
  needed_ = std::max(needed_, after);
}

int64_t Trimmer::trim(Seconds now) {
  const Seconds before = kernel::thread_time();
  trim_(0);
  cost_ = kernel::thread_time() - before;
  trimmed_ = now;
  return read_size_();
}

}  // namespace memwhy::heap
