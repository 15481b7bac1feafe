#include "injected/heap/maintenance/scavenger.h"

#include <algorithm>

namespace memwhy::heap {
namespace {

constexpr double kBusyShare = 0.1;  // Of a core.
// Freeing the cache lowers the pressure, which must not turn caching on again at once.
constexpr Seconds kCooldown = 2;

}  // namespace

void Scavenger::run_once() {
  const Seconds now = kernel::now();
  const Seconds work = kernel::process_time();
  const int64_t peak = heap_.take_peak();
  const bool is_busy = peak > 0 || work - last_work_ > kBusyShare * (now - last_round_);
  const int64_t needed = forecast_.observe(now, std::max(peak, heap_.live()), is_busy);
  const bool is_idle = forecast_.is_idle(now);

  controls_.caching = policy_ == Policy::kSteady ? allowed_caching(now) : Caching::kBrief;
  heap_.finish_frees();
  heap_.keep_at_most(needed);
  if (is_idle) heap_.purge();
  if (peak > 0 || holes_found_ > 0) holes_found_ = heap_.sweep(8 + 4 * holes_found_);
  trimmer_.trim_if_due(now, is_idle);
  last_round_ = now;
  last_work_ = kernel::process_time();
}

Caching Scavenger::allowed_caching(Seconds now) {
  const Pressure pressure = read_pressure_();
  if (pressure == Pressure::kCritical) critical_until_ = now + kCooldown;
  if (now < critical_until_) return Caching::kOff;
  return pressure == Pressure::kNear ? Caching::kLazyFree : Caching::kOn;
}

}  // namespace memwhy::heap
