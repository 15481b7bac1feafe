#include "analyze/checks/heap_forecast.h"

#include <algorithm>

namespace memwhy {
namespace {

constexpr Bytes kSmallestForHeap = 64 * kKiB;

// What `lean` keeps for the temporaries of one operation, and for chunks that are partly used.
Bytes kept_by_lean(Bytes live) { return std::min(live / 4, 32 * kMiB) + 4 * kMiB; }

struct AtPeak {
  Bytes in_malloc = 0;
  Bytes small = 0;  // Without those of imports, which are never freed.
  Bytes large = 0;
};

AtPeak live_at_peak(const History& history) {
  AtPeak live;
  for (const Snapshot& peak : history.evidence.peaks) {
    for (const BlockGroup& group : peak.groups) {
      if (peak.device != kHost || group.kind != BlockKind::kMalloc) continue;
      live.in_malloc += group.bytes;
      if (history.sites.is_import(group.stack)) continue;
      (group.size >= kSmallestForHeap ? live.large : live.small) += group.bytes;
    }
  }
  return live;
}

// No reading need fall between two steps, but each stack's own lowest level is soon seen.
Bytes live_between_steps(const History& history, size_t first, size_t last) {
  Bytes sum = 0;
  for (const Track& track : history.tracks()) {
    if (track.kind != BlockKind::kMalloc || track.device != kHost) continue;
    const Process& process = history.evidence.processes[track.process];
    Bytes lowest = track.after(first).last;
    for (const auto& [period, usage] : track.changes) {
      // A process that shuts down frees its model too. A worker that has ended keeps nothing.
      const Seconds time = history.evidence.periods[period].end;
      if (!history.is_passing(track.process) && time >= process.teardown.value_or(time + 1)) break;
      if (period > first && period <= last) lowest = std::min(lowest, usage->low);
    }
    sum += lowest;
  }
  return sum;
}

}  // namespace

// The readings miss the very top of a step, which the high-water record has.
std::optional<HeapForecast> forecast_heap(const History& history, Seconds end) {
  const AtPeak live = live_at_peak(history);
  if (live.large <= live.small) return std::nullopt;
  const Seconds settled = (history.imports_end(history.measured().front()) + end) / 2;
  HeapForecast forecast;
  const Bytes staying =
      live_between_steps(history, history.period_at(settled), history.period_at(end));
  Bytes most_live = 0;
  Bytes least_needed = INT64_MAX;
  for (const Period& period : history.evidence.periods) {
    if (period.end > end || period.accounts.empty()) continue;
    Ledger ledger;
    for (const Account& account : period.accounts) ledger += account.ledger;
    const Bytes needed = ledger.total() - ledger[Part::kRetained];
    forecast.now.peak = std::max(forecast.now.peak, ledger.total());
    forecast.lean.peak = std::max(forecast.lean.peak, needed);
    most_live = std::max(most_live, ledger[Part::kLive]);
    const Bytes lowest = needed - ledger[Part::kLive] + staying + kept_by_lean(staying);
    if (period.end >= settled && needed < least_needed) {
      least_needed = needed;
      forecast.lean.between_steps = lowest;
      forecast.now.between_steps = ledger.total();
    }
  }
  forecast.lean.peak += std::max<Bytes>(0, live.in_malloc - most_live);
  forecast.now.peak = std::max(forecast.now.peak, forecast.lean.peak);
  if (forecast.lean.between_steps == 0) return std::nullopt;
  return forecast;
}

}  // namespace memwhy
