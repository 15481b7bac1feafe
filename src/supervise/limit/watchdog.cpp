#include "supervise/limit/watchdog.h"

#include <algorithm>

#include "collect/clock.h"
#include "collect/integrations/ray.h"

namespace memwhy {
namespace {

constexpr Seconds kRateWindow = 3;
constexpr Seconds kLongestNotice = 5;  // Further ahead, the upswing of one step would look fatal.
constexpr double kFastestGrowth = 4 * kGiB;

}  // namespace

Watchdog::State Watchdog::look(const Members& members, Seconds now) {
  if (members.empty()) return State::kSafe;
  const Seconds work_before = work_done();
  MemoryGroup group(std::to_string(members.rbegin()->first));
  for (const auto& [pid, identity] : members) {
    if (const double share = ray_threshold(pid, identity.name); share < 1)
      group.set_usable_share(share);
  }
  const Bytes headroom = group.headroom();
  used_ = memory_at_most(members);
  const double rate = recent_rate(now, used_);
  State state = judge(headroom, rate);
  if (state != State::kSafe) {
    used_ = memory_exactly(members);
    state = judge(headroom, rate);
  }
  // A fork between two processes' readings counts pages twice, so it must be seen twice running.
  const State confirmed = std::min(state, std::exchange(last_, state));
  const Seconds soonest = static_cast<double>(room_ - used_) / kFastestGrowth;
  rest_ = state != confirmed
              ? 0.01
              : std::clamp(std::max(soonest, (work_done() - work_before) * 40), 0.02, 1.0);
  return confirmed;
}

Watchdog::State Watchdog::judge(Bytes headroom, double per_second) {
  room_ = std::min(used_ + headroom, limit_.value_or(used_ + headroom));
  if (limit_ && used_ > *limit_) return State::kOver;
  const auto coming = static_cast<Bytes>(per_second * std::min(notice_, kLongestNotice));
  const bool is_near = room_ - used_ < std::clamp(coming, room_ / 10, room_ / 4);
  return is_near && notice_ > 0 ? State::kNear : State::kSafe;
}

double Watchdog::recent_rate(Seconds now, Bytes at_most) {
  recent_.emplace_back(now, at_most);
  while (recent_.size() > 2 && now - recent_[1].first > kRateWindow) recent_.pop_front();
  const auto& [then, before] = recent_.front();
  return static_cast<double>(at_most - before) / std::max(now - then, kRateWindow / 3);
}

}  // namespace memwhy
