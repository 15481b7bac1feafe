#include "analyze/growth/teardown.h"

#include <algorithm>
#include <cstdlib>

namespace memwhy {
namespace {

// From a spike, the series falls only to where it had just been, and then rises again.
bool is_spike(std::span<const Window> series, size_t top) {
  constexpr size_t kLongestSpike = 8;
  const auto lately = series.first(top + 1).last(std::min(top, kLongestSpike) + 1);
  const Bytes base = std::ranges::min(lately, {}, &Window::low).low;
  Bytes lowest = series[top].low;
  for (const Window& window : series.subspan(top + 1)) {
    lowest = std::min(lowest, window.low);
    if (lowest < base) break;
    if (window.low > lowest + lowest / 50) return true;
  }
  return false;
}

}  // namespace

size_t last_top(std::span<const Window> series, size_t first) {
  const Bytes highest = std::ranges::max(series.subspan(first), {}, &Window::low).low;
  size_t top = series.size() - 1;
  while (series[top].low < highest - std::abs(highest) / 50) --top;
  return top;
}

std::span<const Window> before_teardown(std::span<const Window> series,
                                        const GrowthCriteria& criteria, double share_of_life) {
  if (criteria.teardown) {
    series = series.first(std::ranges::upper_bound(series, *criteria.teardown, {}, &Window::end) -
                          series.begin());
  }
  if (series.empty() || (!criteria.ended && !criteria.teardown)) return series;
  const Seconds life = std::max(0.0, series.back().end - criteria.born);
  const Seconds closing =
      series.back().end - std::max(std::min(2.0, life / 3), share_of_life * life);
  size_t top = last_top(
      series, std::ranges::lower_bound(series, closing, {}, &Window::end) - series.begin());
  while (is_spike(series, top)) top = last_top(series, top + 1);
  return series.first(top + 1);
}

}  // namespace memwhy
