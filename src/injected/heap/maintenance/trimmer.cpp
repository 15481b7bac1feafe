#include "injected/heap/maintenance/trimmer.h"

#include <algorithm>

namespace memwhy::heap {
namespace {

using kernel::Seconds;

constexpr Seconds kShortestRest = 1;
constexpr double kIdleShare = 0.005;  // Of a core, at most what the scavenger itself uses.

// A trim holds an arena's lock. Faulting the pages in again takes about four times as long, so
// this keeps the whole cost to 1%.
constexpr double kRestPerWork = 500;
constexpr double kRestPerWorkWhenIdle = 10;

}  // namespace

void Trimmer::trim_if_due(Seconds now, bool is_idle) {
  const Seconds rested = now - trimmed_;
  const double rest_per_work = is_idle ? kRestPerWorkWhenIdle : kRestPerWork;
  if (rested < std::max(kShortestRest, cost_ * rest_per_work)) return;
  const bool has_run = kernel::process_time() - work_ > kIdleShare * rested;
  if (is_idle && was_idle_ && !has_run) return;
  const Seconds before = kernel::thread_time();
  trim_(0);
  cost_ = kernel::thread_time() - before;
  trimmed_ = kernel::now();
  work_ = kernel::process_time();
  was_idle_ = is_idle;
}

}  // namespace memwhy::heap
