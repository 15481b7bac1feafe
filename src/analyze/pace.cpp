#include "analyze/pace.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace memwhy {
namespace {

constexpr int64_t kFewestSteps = 5;
constexpr int64_t kFewestPhases = 2;
constexpr double kLeastShareOfGrowth = 0.85;
constexpr double kMostShareOfPeriods = 0.7;

// How much of what was never given back arrived in each period.
std::vector<double> rises_of(const Suspect& suspect, size_t first, size_t last) {
  std::vector<double> rises(last + 1);
  for (const auto& [track, grew] : suspect.shares) {
    if (track->process != suspect.process) continue;
    Bytes floor = track->after(last).last;
    for (auto change = track->changes.rbegin(); change != track->changes.rend(); ++change) {
      if (change->period > last || change->period < first) continue;
      const Bytes before = std::min(floor, change->usage->low);
      rises[change->period] += static_cast<double>(floor - before);
      floor = before;
    }
  }
  return rises;
}

struct MarkTotals {
  int64_t count = 0;
  int periods = 0;
  double growth = 0;
  MarkReading last;
  Seconds first_change = 0;
  Seconds last_change = 0;
  int64_t count_at_first = 0;
};

}  // namespace

std::optional<Pace> find_pace(const History& history, const Leak& leak) {
  const Suspect& suspect = leak.suspect;
  const std::vector<Period>& periods = history.evidence.periods;
  const size_t first = history.period_at(suspect.growth.begin);
  const size_t last = history.period_at(suspect.growth.end);
  const size_t start = first - std::min<size_t>(first, 3);  // The floor rises a period late.
  const std::vector<double> rises = rises_of(suspect, start + 1, last);
  std::map<std::string, MarkTotals> by_mark;
  double growth = 0;
  for (size_t at = start; at <= last; ++at) {
    growth += rises[at];
    for (const MarkReading& mark : periods[at].marks) {
      if (mark.process != suspect.process) continue;
      MarkTotals& totals = by_mark[mark.name];
      if (at == start) totals.last = mark;
      if (mark.count != totals.last.count || mark.seconds != totals.last.seconds) {
        totals.count += mark.count - totals.last.count;
        totals.growth += rises[at];
        totals.last_change = periods[at].end;
        if (totals.periods++ == 0) {
          totals.first_change = periods[at].end;
          totals.count_at_first = totals.count;
        }
      }
      totals.last = mark;
    }
  }

  // A phase is to blame if the growth falls within it, and it is only a part of the time.
  const auto scale = static_cast<double>(leak.bytes) /
                     static_cast<double>(std::max<Bytes>(1, suspect.growth.bytes));
  std::optional<Pace> pace;
  double shortest = kMostShareOfPeriods * static_cast<double>(last - first + 1);
  for (const auto& [name, totals] : by_mark) {
    if (name == protocol::kStepMark || name == protocol::kOptimizerMark ||
        totals.count < kFewestPhases || growth <= 0 ||
        totals.growth < kLeastShareOfGrowth * growth || totals.periods > shortest) {
      continue;
    }
    shortest = totals.periods;
    pace = {name, std::llround(scale * totals.growth / static_cast<double>(totals.count))};
  }
  for (const char* name : {protocol::kStepMark, protocol::kOptimizerMark}) {
    const MarkTotals& totals = by_mark[name];
    const int64_t steps = totals.count - totals.count_at_first;
    if (pace || steps < kFewestSteps || suspect.growth.may_be_loading) continue;
    const Seconds each = (totals.last_change - totals.first_change) / static_cast<double>(steps);
    pace = {"step", std::llround(leak.per_second * each)};
  }
  return pace;
}

std::optional<Seconds> seconds_per_step(const Evidence& evidence) {
  for (const char* name : {protocol::kStepMark, protocol::kOptimizerMark}) {
    std::map<ProcessId, MarkTotals> by_process;
    for (const Period& period : evidence.periods) {
      for (const MarkReading& mark : period.marks) {
        MarkTotals& totals = by_process[mark.process];
        if (mark.name != name || mark.count == totals.count) continue;
        if (totals.count == 0) totals = {.first_change = period.end, .count_at_first = mark.count};
        totals.count = mark.count;
        totals.last_change = period.end;
      }
    }
    MarkTotals most;
    for (const auto& [process, totals] : by_process)
      most = totals.count > most.count ? totals : most;
    if (const int64_t steps = most.count - most.count_at_first; steps >= kFewestSteps)
      return (most.last_change - most.first_change) / static_cast<double>(steps);
  }
  return std::nullopt;
}

}  // namespace memwhy
