#include "analyze/recent.h"

#include <algorithm>
#include <limits>
#include <map>
#include <tuple>

namespace memwhy {

size_t latest_period(const Evidence& evidence) {
  size_t last = evidence.periods.size() - 1;
  const auto is_over = [&](const Period& period) {
    return std::ranges::all_of(period.accounts, [&](const Account& account) {
      return evidence.processes[account.process].teardown.value_or(period.end + 1) <= period.end;
    });
  };
  while (last > 0 && is_over(evidence.periods[last])) --last;
  return last;
}

// It compares the lowest levels of the last two stretches of time.
RecentSize recent_size(const History& history, const std::function<Bytes(size_t)>& level) {
  constexpr Seconds kLongestStretch = 60;
  const std::vector<Period>& periods = history.evidence.periods;
  const size_t last = latest_period(history.evidence);
  const Seconds stretch = std::min(periods[last].end / 4, kLongestStretch);
  const size_t middle = history.period_at(periods[last].end - stretch);
  const size_t first = history.period_at(periods[last].end - 2 * stretch);
  if (first >= middle || middle > last) return {level(last)};
  const auto lowest = [&](size_t begin, size_t end) {
    Bytes least = std::numeric_limits<Bytes>::max();
    for (size_t at = begin; at < end; ++at) least = std::min(least, level(at));
    return least;
  };
  const auto rise = static_cast<double>(lowest(middle, last + 1) - lowest(first, middle));
  return {level(last), rise / std::max(periods[middle].end - periods[first].end, 1e-3)};
}

std::vector<RecentLine> recent_lines(const History& history) {
  const size_t last = latest_period(history.evidence);
  std::map<std::tuple<uint32_t, DeviceId, bool>, Tracks> by_line;
  for (const Track& track : history.tracks()) {
    const uint32_t site = history.sites.site(track.stack);
    if (site != Sites::kNone && protocol::counts_as_live(track.kind))
      by_line[{site, track.device, track.is_import}].push_back(&track);
  }
  std::vector<RecentLine> lines;
  for (const auto& line : by_line) {
    const auto level = [&line](size_t at) {
      Bytes sum = 0;
      for (const Track* track : line.second) sum += track->after(at).last;
      return sum;
    };
    const auto& [site, device, is_import] = line.first;
    if (level(last) > 0)
      lines.push_back(
          {recent_size(history, level), &history.evidence.frames[site], device, is_import});
  }
  std::ranges::stable_sort(lines, std::greater(), &RecentLine::bytes);
  return lines;
}

}  // namespace memwhy
