#include "output/timeline.h"

#include <algorithm>
#include <utility>

#include "model/thinning.h"

namespace memwhy {
namespace {

constexpr size_t kMostPoints = 2000;
constexpr size_t kMostPhases = 8;
constexpr size_t kMostSpans = 1000;

void halve(std::vector<Timeline::Point>& points) {
  std::vector<Timeline::Point> higher;
  for (size_t at = 0; at < points.size(); at += 2) {
    const Timeline::Point& next = points[std::min(at + 1, points.size() - 1)];
    higher.push_back(points[at].ledger.total() > next.ledger.total() ? points[at] : next);
  }
  points = std::move(higher);
}

}  // namespace

void Timeline::append(const Evidence& attempt) {
  const Seconds start = points.empty() ? 0 : points.back().time;
  starts.push_back(start);
  std::map<std::string, MarkReading> latest;  // Of the first process that has the phase.
  Seconds begin = start;
  for (const Period& period : attempt.periods) {
    const Seconds end = start + period.end;
    points.push_back({end, ledger_of(period)});
    if (!period.devices.empty())
      points.back().gpu = std::ranges::max(period.devices, {}, &DeviceAccount::total);
    for (const MarkReading& mark : period.marks) {
      MarkReading& before = latest.try_emplace(mark.name, MarkReading{mark.process}).first->second;
      if (mark.process != before.process) continue;
      // Where in the period it fell is not known, so it is drawn at the start, to its true length.
      const Seconds length =
          std::min(mark.seconds - std::exchange(before.seconds, mark.seconds), end - begin);
      if (length <= 0 || (phases.size() == kMostPhases && !phases.contains(mark.name))) continue;
      std::vector<Span>& spans = phases[mark.name];
      if (!spans.empty() && begin - spans.back().end < (end - begin) / 20) {
        spans.back().end = begin + length;
      } else if (spans.size() < kMostSpans) {
        spans.push_back({begin, begin + length});
      }
    }
    begin = end;
  }
  while (points.size() > kMostPoints) halve(points);
}

}  // namespace memwhy
