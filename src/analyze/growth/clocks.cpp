#include "analyze/growth/clocks.h"

#include <algorithm>

namespace memwhy {

Clocks::Reading Clocks::at(Seconds time) const {
  const auto next = std::ranges::upper_bound(readings_, time, {}, &Reading::time);
  return next == readings_.begin() ? Reading{} : next[-1];
}

double Clocks::read(Clock clock, Seconds time) const {
  switch (clock) {
    case Clock::kOwn: return at(time).work.value_or(0) + at(time).asleep;
    case Clock::kWork: return at(time).work.value_or(0);
    case Clock::kSteps: return static_cast<double>(at(time).steps.value_or(0));
    default: return time;
  }
}

double Clocks::share_awake(Seconds begin, Seconds end) const {
  return end > begin ? 1 - (at(end).asleep - at(begin).asleep) / (end - begin) : 0;
}

}  // namespace memwhy
