// What .NET shows besides growing lines.
#include <algorithm>

#include "diagnosis/causes/dotnet.h"
#include "diagnosis/checks/checks.h"

namespace memwhy {
namespace {

// The job's own collections come often enough to bound it, so it climbs and falls.
void check_garbage(const History& history, const Search& search, Findings& findings) {
  std::set<StackId> stacks;
  for (const Target& target : search.targets) {
    if (search.finalized(target)) stacks.insert(target.stack);
  }
  Tracks tracks;
  for (const Track& track : history.tracks()) {
    if (track.process == search.process && stacks.contains(track.stack)) tracks.push_back(&track);
  }
  const int pid = history.evidence.processes[search.process].pid;
  const auto is_known = [pid](const Finding& other) {
    return other.explanation.cause == "undisposed" && other.pids.contains(pid);
  };
  if (tracks.empty() || std::ranges::any_of(findings, is_known)) return;
  Finding finding{undisposed(history.evidence, search.process, search.time)};
  for (const Window& window : history.series_of(tracks))
    finding.bytes = std::max(finding.bytes, window.high);
  const size_t moment = history.moment_at(search.time);
  const Track& largest = *std::ranges::max(
      tracks, {}, [moment](const Track* track) { return track->high_in(moment); });
  locate(finding, history, largest);
  if (largest.device != kHost) finding.devices = {largest.device};
  if (finding.bytes >= kMaterial) findings.push_back(finding);
}

// The heap also fills with garbage between collections, so it must have grown through several.
void check_managed_heap(const History& history, ProcessId process, Findings& findings) {
  constexpr Bytes kFewestCollections = 3;
  GrowthCriteria criteria = history.criteria_for(process);
  criteria.smallest = 2 * kMaterial;
  const auto growth = find_growth(
      history.series_of(process,
                        [](const Account& account) { return account.ledger[Part::kManagedHeap]; }),
      criteria);
  if (!growth || history.is_passing(process)) return;
  Bytes before = 0;
  Bytes after = 0;
  for (const Window& window : history.series_of(process, &Account::collections)) {
    if (window.end <= growth->begin) before = window.high;
    if (window.end <= growth->end) after = window.high;
  }
  if (after - before < kFewestCollections) return;
  findings.push_back(
      {.explanation =
           {"unknown", "in .NET's managed heap",
            "The managed heap keeps growing through its collections.",
            "memwhy does not look inside it. Compare two `dotnet-gcdump` snapshots to see "
            "which objects pile up."},
       .bytes = growth->bytes,
       .per_second = growth->per_second,
       .pids = {history.evidence.processes[process].pid},
       .is_problem = true});
}

}  // namespace

void check_dotnet(const History& history, Findings& findings) {
  for (const Search& search : history.evidence.searches) check_garbage(history, search, findings);
  for (const ProcessId process : history.measured()) {
    if (history.evidence.processes[process].runs_dotnet())
      check_managed_heap(history, process, findings);
  }
}

}  // namespace memwhy
