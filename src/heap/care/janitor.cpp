#include "heap/care/janitor.h"

#include <algorithm>

namespace memwhy::heap {
namespace {

constexpr double kBusyShare = 0.1;  // Of a core.
constexpr Seconds kCaution = 2;     // Or giving way would at once make it seem safe to cache again.

}  // namespace

void Janitor::do_round() {
  const Seconds now = kernel::now();
  const Seconds work = kernel::process_time();
  const int64_t peak = heap_.take_peak();
  const bool is_busy = peak > 0 || work - last_work_ > kBusyShare * (now - last_round_);
  const int64_t needed = rhythm_.observe(now, std::max(peak, heap_.live()), is_busy);
  const bool is_resting = rhythm_.is_resting(now);

  controls_.caching = policy_ == Policy::kSteady ? affordable(now) : Caching::kBrief;
  heap_.finish_frees();
  heap_.keep_at_most(needed);
  if (is_resting) heap_.purge();
  if (peak > 0 || holes_found_ > 0) holes_found_ = heap_.sweep(8 + 4 * holes_found_);
  trimmer_.tend(now, is_resting);
  last_round_ = now;
  last_work_ = kernel::process_time();
}

Caching Janitor::affordable(Seconds now) {
  const Pressure pressure = read_pressure_();
  if (pressure == Pressure::kShort) short_until_ = now + kCaution;
  if (now < short_until_) return Caching::kOff;
  return pressure == Pressure::kNear ? Caching::kOffered : Caching::kOn;
}

}  // namespace memwhy::heap
