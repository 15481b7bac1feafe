#include "analyze/growth/batches.h"

#include <algorithm>

namespace memwhy {

std::optional<Growth> find_batches(std::span<const Window> series, std::span<const Freed> deaths,
                                   const GrowthCriteria& criteria, Conditions* conditions) {
  if (series.empty() || criteria.clocks == nullptr) return std::nullopt;
  const Bytes highest = std::ranges::max(series, {}, &Window::high).high;
  Growth largest{.trend = Trend::kRecurring};
  int count = 0;
  for (auto death = deaths.begin(); death != deaths.end() && death->died < series.size();) {
    const size_t died = death->died;
    size_t born = died;
    for (; death != deaths.end() && death->died == died; ++death)
      born = std::min(born, death->born);
    const Seconds begin = series[born].end;
    const Seconds end = series[died - 1].end;
    const Bytes fall = series[died - 1].last - series[died].last;
    const Bytes by_half = series[(born + died - 1) / 2].last - series[died].last;
    const bool is_one_step =
        criteria.clocks->steps(end) && criteria.clocks->between(Clock::kSteps, begin, end) < 2;
    if (static_cast<double>(fall) < growth::kBatchShare * static_cast<double>(highest) ||
        end - begin < growth::kShortestBatch || by_half > fall / 4 * 3 || is_one_step)
      continue;
    ++count;
    if (series[died - 1].last > largest.bytes)
      largest = {series[died - 1].last, 0, begin, end, {}, Trend::kRecurring};
  }
  const bool is_found = conditions->at_least("times that it built up and was freed at once",
                                             Unit::kCount, count, 2) &&
                        conditions->at_least("the most that built up", Unit::kBytes, largest.bytes,
                                             criteria.urgent.value_or(0));
  return is_found ? std::optional(largest) : std::nullopt;
}

std::optional<Growth> find_highest(std::span<const Window> series,
                                   std::span<const Freed> /*deaths*/,
                                   const GrowthCriteria& /*criteria*/, Conditions* conditions) {
  if (series.empty()) return std::nullopt;
  const Window top = std::ranges::max(series, {}, &Window::last);
  conditions->note("the most that built up", Unit::kBytes, top.last);
  return Growth{top.last, 0, series.front().end, top.end, {}, Trend::kRecurring};
}

}  // namespace memwhy
