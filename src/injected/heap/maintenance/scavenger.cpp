#include "injected/heap/maintenance/scavenger.h"

#include <algorithm>
#include <utility>

namespace memwhy::heap {
namespace {

constexpr double kBusyShare = 0.1;  // Of a core.
// Freeing the cache lowers the pressure, which must not turn caching on again at once.
constexpr Seconds kCooldown = 2;
constexpr Seconds kRestWhenCrowded = 2;

}  // namespace

void Scavenger::run_once() {
  const Seconds now = running_time();
  wall_time_ = kernel::now();
  const Seconds work = kernel::process_time();
  const int64_t peak = heap_.take_peak();
  const bool is_busy = peak > 0 || work - last_work_ > kBusyShare * (now - last_round_);
  const int64_t needed = forecast_.observe(now, std::max(peak, heap_.live()), is_busy);
  const bool is_idle = forecast_.is_idle(now);

  controls_.policy = policy_;
  controls_.caching = allowed_caching(now);
  controls_.clears_ahead =
      policy_ == Policy::kLean && controls_.caching == Caching::kOn && has_idle_core(now);
  heap_.finish_frees();
  heap_.keep_at_most(std::min(needed, room_under_peak(std::max(peak, heap_.live()))));
  if (is_idle) heap_.purge();
  if (peak > 0 || holes_found_ > 0) holes_found_ = heap_.sweep(8 + 4 * holes_found_);
  trimmer_.trim_if_due(now, is_idle);
  last_round_ = now;
  last_work_ = kernel::process_time();
}

// Time for which the process was stopped says nothing about what it will need when it goes on.
Seconds Scavenger::running_time() const {
  return last_round_ + std::min(kernel::now() - wall_time_, 1.2 * kPause);
}

// Python's objects and the pools of Arrow or Polars cannot use the cache. When they grow it must
// shrink, or it would raise the process's peak.
int64_t Scavenger::room_under_peak(int64_t live) {
  const int64_t before = std::exchange(outside_, std::max<int64_t>(0, read_size_()));
  most_needed_ = std::max(most_needed_, live + std::min(before, outside_));
  return most_needed_ + most_needed_ / 32 - outside_;
}

// Clearing ahead slows the job if it takes a core from it, and then threads are preempted about as
// often as the scavenger is woken.
bool Scavenger::has_idle_core(Seconds now) {
  const int64_t before = std::exchange(preemptions_, kernel::preemptions());
  const int clearings = std::exchange(clearings_, 0);
  if (clearings > 0 && preemptions_ - before > 2 + clearings / 2)
    crowded_until_ = now + kRestWhenCrowded;
  return now >= crowded_until_;
}

Caching Scavenger::allowed_caching(Seconds now) {
  const Pressure pressure = read_pressure_();
  if (pressure == Pressure::kCritical) critical_until_ = now + kCooldown;
  if (now < critical_until_) return Caching::kOff;
  return pressure == Pressure::kNear ? Caching::kLazyFree : Caching::kOn;
}

}  // namespace memwhy::heap
