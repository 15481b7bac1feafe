#include "supervisor/steering.h"

#include <map>

#include "diagnosis/history.h"

namespace memwhy {
namespace {

// Sooner than a verdict, so that even a short run has its answer by the end.
constexpr Seconds kEarlyLook = 1;

std::vector<ProcessId> with_growing_arenas(const History& history) {
  std::map<ProcessId, Tracks> arenas;
  for (const Track& track : history.tracks()) {
    if (track.kind == BlockKind::kUnsampledArena && !history.sites.is_import(track.stack)) {
      arenas[track.process].push_back(&track);
    }
  }
  std::vector<ProcessId> growing;
  for (const auto& [process, tracks] : arenas) {
    // Counted from its own start: a long import before it must not delay this.
    const GrowthCriteria criteria{.shortest = kEarlyLook, .smallest = 3 * kMiB,
                                  .born = history.imports_end(process), .urgent = kMiB * 16};
    if (find_growth(history.series_of(tracks), criteria)) growing.push_back(process);
  }
  return growing;
}

}  // namespace

Requests steer(const Evidence& evidence) {
  const History history(evidence);
  return {with_growing_arenas(history)};
}

}  // namespace memwhy
