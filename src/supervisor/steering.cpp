#include "supervisor/steering.h"

#include <algorithm>

#include "diagnosis/suspects.h"
#include "evidence/thinning.h"

namespace memwhy {
namespace {

// Sooner than a verdict, so that even a short run has its answer by the end.
constexpr Seconds kEarlyLook = 1;

// Writing the answer takes a little longer, and the whole pause stays under 0.3 s.
constexpr Seconds kSearchTime = 0.24;
constexpr Bytes kSearchMemory = 128 * kMiB;
constexpr Bytes kLeastSearchMemory = 4 * kMiB;

// A process may be paused for this long, plus this share of its life.
constexpr Seconds kFirstPauses = 0.6;
constexpr double kPauseShare = 0.005;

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
    const GrowthCriteria criteria{.shortest = kEarlyLook,
                                  .smallest = 3 * kMiB,
                                  .born = history.imports_end(process),
                                  .urgent = kMiB * 16};
    if (find_growth(history.series_of(tracks), criteria)) growing.push_back(process);
  }
  return growing;
}

// Each search comes when the growth is about twice as old as at the last, so they soon grow rare.
bool needs_search(const Evidence& evidence, const Suspect& suspect) {
  const Seconds now = evidence.duration();
  Seconds paused = 0;
  std::optional<Seconds> last;
  for (const Search& search : evidence.searches) {
    if (search.process != suspect.process) continue;
    paused += search.pause;
    const auto is_its = [&](const Target& target) {
      return std::ranges::any_of(suspect.shares, [&](const Suspect::Share& share) {
        return share.track->stack == target.stack;
      });
    };
    if (search.targets.empty() || std::ranges::any_of(search.targets, is_its)) last = search.time;
  }
  const Seconds life = now - evidence.processes[suspect.process].started;
  if (paused + kSearchTime > kFirstPauses + kPauseShare * life) return false;
  return !last || now - *last >= std::max(kEarlyLook, 0.8 * (*last - suspect.growth.begin));
}

std::map<ProcessId, std::set<StackId>> searches_for(const History& history) {
  std::vector<Suspect> suspects = find_suspects(history, kEarlyLook);
  std::erase_if(suspects, [&](const Suspect& suspect) {
    const Process& process = history.evidence.processes[suspect.process];
    return process.ended || process.teardown || suspect.fills_up_to;
  });
  std::map<ProcessId, Bytes> largest;
  for (const Suspect& suspect : suspects)
    largest[suspect.process] = std::max(largest[suspect.process], suspect.growth.bytes);
  std::map<ProcessId, std::set<StackId>> searches;
  for (const Suspect& suspect : suspects) {
    const bool matters = suspect.growth.bytes >= std::min(8 * kMiB, largest[suspect.process] / 4);
    if (matters && needs_search(history.evidence, suspect)) searches[suspect.process];
  }
  // A search looks for all of its process's suspects, so that their holders can be compared.
  for (const Suspect& suspect : suspects) {
    if (!searches.contains(suspect.process)) continue;
    for (const Suspect::Share& share : suspect.shares)
      searches[suspect.process].insert(share.track->stack);
  }
  return searches;
}

// Those that run at once share half of the headroom.
Bytes memory_for_each(const Evidence& evidence, size_t searches) {
  if (evidence.run.memory_limit == 0 || searches == 0) return kSearchMemory;
  const Ledger ledger = ledger_of(evidence.moments.back());
  const Bytes headroom = evidence.run.memory_limit - ledger.total() + ledger[Part::kFiles];
  return std::min(kSearchMemory, headroom / 2 / static_cast<Bytes>(searches));
}

}  // namespace

Requests steer(const Evidence& evidence) {
  const History history(evidence);
  Requests requests{with_growing_arenas(history), searches_for(history)};
  requests.budget = {kSearchTime, memory_for_each(evidence, requests.searches.size())};
  if (requests.budget.memory < kLeastSearchMemory) requests.searches.clear();
  return requests;
}

}  // namespace memwhy
