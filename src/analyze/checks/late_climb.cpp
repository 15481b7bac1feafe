// A large climb in the last moments of a run. It is too brief for the growth model, but a report
// that says only "steady" above such a curve would mislead.

#include <fmt/format.h>

#include <algorithm>

#include "analyze/checks/checks.h"
#include "analyze/growth/teardown.h"

namespace memwhy {
namespace {

constexpr Seconds kLastMoments = 2 * growth::kShortest;
constexpr Bytes kWorthANote = 64 * kMiB;

Bytes in_use(const Account& account) {
  const Ledger& ledger = account.ledger;
  return ledger.without_files() - ledger[Part::kRetained] - ledger[Part::kHeapCache];
}

}  // namespace

void check_late_climb(const History& history, Findings& findings, Dismissals& /*dismissed*/) {
  for (const ProcessId process : history.measured()) {
    const int pid = history.evidence.processes[process].pid;
    const auto accounts_for_it = [pid](const Finding& other) {
      return other.per_second > 0 && other.bytes >= kWorthANote / 2 && other.pids.contains(pid) &&
             other.explanation.cause != cause::kRetention;
    };
    const GrowthCriteria criteria = history.criteria_for(process);
    const Series whole = history.series_after_imports(process, in_use);
    const std::span<const Window> series = before_teardown(whole, criteria, 0);
    if (series.empty() || series.back().end - series.front().end < 1.5 * kLastMoments ||
        history.is_passing(process) || std::ranges::any_of(findings, accounts_for_it))
      continue;
    Bytes highest_before = 0;
    for (const Window& window : series) {
      if (window.end < series.back().end - kLastMoments)
        highest_before = std::max(highest_before, window.high);
    }
    Finding note{.bytes = series.back().low - highest_before, .pids = {pid}};
    if (!note.reasons.detection.at_least("rise above all earlier readings", Unit::kBytes,
                                         note.bytes,
                                         std::max(kWorthANote, criteria.urgent.value_or(0))))
      continue;
    note.explanation = {
        cause::kUndecided, Variant("late"), "that came in the last moments of the run",
        fmt::format("Memory in use rose by this much in the last {}. Whether it would have gone on "
                    "cannot be decided yet.",
                    duration_text(kLastMoments)),
        "Let the job run for longer."};
    findings.push_back(std::move(note));
  }
}

}  // namespace memwhy
