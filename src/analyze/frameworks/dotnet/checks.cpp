// What .NET shows besides growing lines.
#include <algorithm>
#include <map>

#include "analyze/checks/checks.h"
#include "analyze/frameworks/dotnet/dotnet.h"

namespace memwhy {
namespace {

// The job's own collections come often enough to bound it, so it climbs and falls.
void check_garbage(const History& history, const Search& search, Findings& findings,
                   Dismissal& dismissal) {
  std::map<StackId, Bytes> dead_less_others;
  for (const Target& target : search.targets)
    dead_less_others[target.stack] +=
        search.awaits_finalizer(target) ? target.weight : -target.weight;
  Tracks tracks;
  for (const Track& track : history.tracks()) {
    if (track.process == search.process && dead_less_others[track.stack] > 0)
      tracks.push_back(&track);
  }
  const int pid = history.evidence.processes[search.process].pid;
  const auto is_known = [pid](const Finding& other) {
    return other.explanation.cause == kUndisposed && other.pids.contains(pid);
  };
  if (tracks.empty() || std::ranges::any_of(findings, is_known)) return;
  Finding finding{undisposed(history.evidence, search)};
  for (const Window& window : history.series_of(tracks))
    finding.bytes = std::max(finding.bytes, window.high);
  const size_t period = history.period_at(search.time);
  const Track& largest = *std::ranges::max(
      tracks, {}, [period](const Track* track) { return track->high_in(period); });
  locate(finding, history, largest);
  if (largest.device != kHost) finding.devices = {largest.device};
  if (finding.reasons.detection.at_least("most on the stacks of dead objects", Unit::kBytes,
                                         finding.bytes, kMaterial)) {
    findings.push_back(finding);
  } else {
    dismissal.consider(pid, finding.reasons.detection);
  }
}

// The heap also fills with garbage between collections, so it must have grown through several.
void check_managed_heap(const History& history, ProcessId process, Findings& findings,
                        Dismissal& dismissal) {
  constexpr Bytes kFewestCollections = 3;
  GrowthCriteria criteria = history.criteria_for(process);
  criteria.smallest = 2 * kMaterial;
  const int pid = history.evidence.processes[process].pid;
  Conditions conditions;
  const auto growth = find_lasting_growth(
      history, process,
      history.series_of(process,
                        [](const Account& account) { return account.ledger[Part::kManagedHeap]; }),
      criteria, conditions);
  if (!growth) return dismissal.consider(pid, conditions);
  Bytes before = 0;
  Bytes after = 0;
  for (const Window& window : history.series_of(process, &Account::collections)) {
    if (window.end <= growth->begin) before = window.high;
    if (window.end <= growth->end) after = window.high;
  }
  if (!conditions.at_least("collections while it grew", Unit::kCount, after - before,
                           kFewestCollections))
    return dismissal.consider(pid, conditions);
  findings.push_back(
      {.explanation =
           {cause::kUnknown, Variant("managed-heap"), "in .NET's managed heap",
            "The managed heap keeps growing through its collections.",
            "memwhy does not look inside it. Compare two `dotnet-gcdump` snapshots to see "
            "which objects pile up."},
       .bytes = growth->bytes,
       .per_second = growth->per_second,
       .pids = {pid},
       .is_problem = true,
       .reasons = {conditions}});
}

}  // namespace

void check_dotnet(const History& history, Findings& findings, Dismissals& dismissed) {
  Dismissal garbage{".NET objects that were not disposed"};
  Dismissal heap{".NET's managed heap"};
  for (const Search& search : history.evidence.searches) {
    if (!search.is_census) check_garbage(history, search, findings, garbage);
  }
  for (const ProcessId process : history.measured()) {
    if (history.evidence.processes[process].runs_dotnet())
      check_managed_heap(history, process, findings, heap);
  }
  dismissed.insert(dismissed.end(), {garbage, heap});
}

}  // namespace memwhy
