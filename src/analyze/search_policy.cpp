#include "analyze/search_policy.h"

#include <algorithm>

#include "analyze/suspects.h"
#include "model/thinning.h"

namespace memwhy {
namespace {

// Sooner than a verdict, so that even a short run has its answer by the end.
constexpr Seconds kEarlyLook = 1;

// Writing the answer takes a little longer, and the whole pause stays under 0.3 s.
constexpr Seconds kSearchTime = 0.24;
constexpr Seconds kLongestSearchTime = 2;
// On a busy machine the search shares a core, as the job itself does.
constexpr Seconds kLongestWaitForCore = 0.7;
constexpr Bytes kSearchMemory = 128 * kMiB;
constexpr Bytes kLeastSearchMemory = 4 * kMiB;

// A process may be paused for this long, plus this share of its life.
constexpr Seconds kFirstPauses = 0.6;
constexpr double kPauseShare = 0.005;
// Beyond that, for a line that was never sought: loading a dataset may have used up the rest.
// The last search of the allowance may have waited for a core, and overdrawn it.
constexpr Seconds kReserve = kLongestWaitForCore + 0.1;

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

// The blocks that pin freed memory are so small that the usual sampling would miss them.
std::vector<ProcessId> with_climbing_retention(const History& history) {
  std::vector<ProcessId> climbing;
  for (const ProcessId process : history.measured()) {
    if (history.evidence.processes[process].ended) continue;
    const Series retained = history.series_of(
        process, [](const Account& account) { return account.ledger[Part::kRetained]; });
    const GrowthCriteria criteria{
        .shortest = kEarlyLook, .smallest = 16 * kMiB, .born = history.imports_end(process)};
    if (find_growth(retained, criteria)) climbing.push_back(process);
  }
  return climbing;
}

// Empty if the process has been paused enough. After a search that ran out of time with most of its
// targets missing, the next may wait for its processor time, and a long run can pay for more of it.
std::optional<SearchBudget> time_for_search(const Evidence& evidence, ProcessId process,
                                            bool is_first) {
  const Seconds earned = kPauseShare * (evidence.duration() - evidence.processes[process].started);
  Seconds paused = 0;
  bool fell_short = false;
  for (const Search& search : evidence.searches) {
    if (search.process != process) continue;
    paused += search.pause;
    const auto missing =
        std::ranges::count_if(search.targets, [](const Target& target) { return !target.hop; });
    fell_short |= search.outcome == SearchOutcome::kOutOfTime &&
                  (search.targets.empty() || missing > std::ssize(search.targets) / 2);
  }
  if (paused + kSearchTime > kFirstPauses + earned + (is_first ? kReserve : 0)) return std::nullopt;
  if (!fell_short) return SearchBudget{.work = kSearchTime, .pause = kSearchTime};
  const Seconds work = std::clamp(earned - paused, kSearchTime, kLongestSearchTime);
  return SearchBudget{.work = work, .pause = std::max(work, kLongestWaitForCore)};
}

std::optional<Seconds> last_search_for(const Evidence& evidence, const Suspect& suspect) {
  const auto is_its = [&](const Target& target) {
    return std::ranges::any_of(suspect.shares, [&](const Suspect::TrackGrowth& share) {
      return share.track->stack == target.stack;
    });
  };
  std::optional<Seconds> last;
  for (const Search& search : evidence.searches) {
    if (search.process == suspect.process &&
        (search.targets.empty() || std::ranges::any_of(search.targets, is_its)))
      last = search.time;
  }
  return last;
}

// Empty if none is due. Each search comes when the growth is about twice as old as at the last, so
// they soon grow rare.
std::optional<SearchBudget> time_for(const Evidence& evidence, const Suspect& suspect) {
  const auto last = last_search_for(evidence, suspect);
  const bool is_due = !last || evidence.duration() - *last >=
                                   std::max(kEarlyLook, 0.8 * (*last - suspect.growth.begin));
  return is_due ? time_for_search(evidence, suspect.process, !last) : std::nullopt;
}

// "-packages/matplotlib/". A library's own registry is the likeliest to keep what it allocates.
std::string package_of(const History& history, const Suspect& suspect) {
  constexpr std::string_view kInstalled = "-packages/";
  const uint32_t frame = history.sites.innermost_managed(suspect.largest().stack);
  if (frame == Sites::kNone) return "";
  const std::string& file = history.evidence.frames[frame].file;
  const size_t begin = file.rfind(kInstalled);
  if (begin == std::string::npos) return "";
  const size_t slash = file.find('/', begin + kInstalled.size());
  return file.substr(begin, slash == std::string::npos ? slash : slash + 1 - begin);
}

std::map<ProcessId, SearchOrder> searches_for(const History& history) {
  std::vector<Suspect> suspects = find_suspects(history, kEarlyLook);
  std::erase_if(suspects, [&](const Suspect& suspect) {
    const Process& process = history.evidence.processes[suspect.process];
    return process.ended || process.teardown || suspect.has_stopped() || suspect.fills_up_to ||
           suspect.largest().kind == BlockKind::kUnmappedFile;
  });
  std::map<ProcessId, Bytes> largest;
  for (const Suspect& suspect : suspects)
    largest[suspect.process] = std::max(largest[suspect.process], suspect.growth.bytes);
  std::map<ProcessId, SearchOrder> searches;
  for (const Suspect& suspect : suspects) {
    const bool matters = suspect.growth.bytes >= std::min(8 * kMiB, largest[suspect.process] / 4);
    if (const auto time = matters ? time_for(history.evidence, suspect) : std::nullopt)
      searches[suspect.process].budget = *time;
  }
  // A search looks for all of its process's suspects, so that their holders can be compared.
  for (const Suspect& suspect : suspects) {
    if (!searches.contains(suspect.process)) continue;
    SearchOrder& order = searches[suspect.process];
    for (const Suspect::TrackGrowth& share : suspect.shares) {
      order.stacks.insert(share.track->stack);
      if (suspect.is_pool) order.pools.insert(share.track->stack);
    }
    if (suspect.growth.bytes == largest[suspect.process])
      order.package = package_of(history, suspect);
  }
  return searches;
}

// Those that run at once share half of the headroom.
Bytes memory_for_each(const Evidence& evidence, size_t searches) {
  if (evidence.run.memory_limit == 0 || searches == 0) return kSearchMemory;
  const Ledger ledger = ledger_of(evidence.periods.back());
  const Bytes headroom = evidence.run.room() - ledger.total() + ledger[Part::kFiles];
  return std::min(kSearchMemory, headroom / 2 / static_cast<Bytes>(searches));
}

}  // namespace

Requests plan_requests(const Evidence& evidence) {
  const History history(evidence);
  Requests requests{with_growing_arenas(history), with_climbing_retention(history),
                    searches_for(history)};
  const Bytes memory = memory_for_each(evidence, requests.searches.size());
  if (memory < kLeastSearchMemory) requests.searches.clear();
  for (auto& [process, order] : requests.searches) order.budget.memory = memory;
  return requests;
}

}  // namespace memwhy
