#include "analyze/search_policy.h"

#include <algorithm>
#include <map>

#include "analyze/finding.h"
#include "analyze/suspects.h"

namespace memwhy {
namespace {

// Sooner than a verdict, so that even a short run has its answer by the end.
constexpr Seconds kEarlyLook = 1;

// All searches together may take this share of the run, and so much processor time to begin with.
constexpr double kWorkShare = 0.005;
constexpr Seconds kFirstWork = 0.5;
// More for what is or soon will be a finding, and far more for the first two looks at that, as it
// takes two to see a holder grow.
constexpr Seconds kWorkForFindings = 2.5;
constexpr Seconds kWorkForFirstLooks = 22;
constexpr Seconds kSoon = 5;
// Until a search has shown its cost. With PyTorch imported there are 110 MiB of Python's objects.
constexpr Seconds kWorkPerMibOfObjects = 0.025;

// A closer look may be what decides it.
bool goes_on(const Series& series, const GrowthCriteria& criteria) {
  const std::optional<Growth> climb = find_climb(series, {}, criteria);
  return climb && climb->trend >= Trend::kUndecided;
}

std::vector<ProcessId> with_growing_arenas(const History& history) {
  std::map<ProcessId, Tracks> arenas;
  for (const Track& track : history.tracks()) {
    if (track.kind == BlockKind::kUnsampledArena && !track.is_import) {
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
    if (goes_on(history.series_of(tracks), criteria)) growing.push_back(process);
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
    if (goes_on(retained, criteria)) climbing.push_back(process);
  }
  return climbing;
}

// Only the small blocks that come with its buffers tell which line fills a pool.
std::vector<ProcessId> with_filling_pool(const std::vector<Suspect>& suspects) {
  std::vector<ProcessId> filling;
  for (const Suspect& suspect : suspects) {
    if (suspect.hides_its_line() && !suspect.has_stopped()) filling.push_back(suspect.process);
  }
  return filling;
}

// A search that might be worth its cost.
struct Wish {
  SearchOrder order;
  Seconds since = 0;  // When the growth began.
  Bytes bytes = 0;    // Of the growth. 0 for a census of a job that does not grow.
  std::vector<const Search*> earlier;
  bool may_be_finding = false;
};

Seconds guess_cost(const Evidence& evidence, ProcessId process) {
  for (const Account& account : evidence.periods.back().accounts) {
    if (account.process == process)
      return kWorkPerMibOfObjects * static_cast<double>(account.ledger[Part::kPythonArenas]) / kMiB;
  }
  return 0;
}

// Each comes when the growth is about twice as old as at the last, so they soon grow rare.
bool is_due(const Evidence& evidence, const Wish& wish) {
  const Process& process = evidence.processes[wish.order.process];
  if (process.ended || process.teardown) return false;
  Seconds spent = 0;
  Seconds cost = 0;
  for (const Search& search : evidence.searches) {
    spent += search.work;
    if (search.process != wish.order.process) continue;
    cost = std::max(cost, search.work);
    // A process may load Python later, so it is looked at again, but ever more rarely.
    if (search.outcome >= SearchOutcome::kNoRuntime && evidence.duration() < 4 * search.time)
      return false;
  }
  if (cost == 0) cost = guess_cost(evidence, wish.order.process);
  const Seconds allowed = !wish.may_be_finding       ? kFirstWork
                          : wish.earlier.size() >= 2 ? kWorkForFindings
                                                     : kWorkForFirstLooks;
  if (spent + cost > allowed + kWorkShare * evidence.duration()) return false;
  if (wish.earlier.empty()) return true;
  const Seconds last = wish.earlier.back()->time;
  return evidence.duration() - last >= std::max(kEarlyLook, 0.8 * (last - wish.since));
}

template <typename Matches>
std::vector<const Search*> searches_of(const Evidence& evidence, ProcessId process,
                                       Matches matches) {
  std::vector<const Search*> found;
  for (const Search& search : evidence.searches) {
    if (search.process == process && matches(search)) found.push_back(&search);
  }
  return found;
}

bool is_bounded(const Search& search, uint32_t last_hop) {
  for (std::optional<uint32_t> at = last_hop; at; at = search.hops[*at].parent) {
    if (search.hops[*at].capacity) return true;
  }
  return false;
}

bool has_outgrown(const History& history, const Suspect& suspect, const Search& search) {
  return suspect.growth.trend != Trend::kRecurring &&
         history.evidence.duration() - suspect.growth.begin >
             8 * (search.time - suspect.growth.begin);
}

// Python's small objects are sampled late, and a search before then had only the line's few others.
bool came_before_small_objects(const Suspect& suspect, const Search& search) {
  std::set<StackId> stacks;
  Bytes small = 0;
  for (const auto& [track, grew] : suspect.shares) {
    small += track->kind == BlockKind::kSmallObject ? grew : -grew;
    if (track->kind == BlockKind::kSmallObject) stacks.insert(track->stack);
  }
  return small > 0 && std::ranges::none_of(search.targets, [&](const Target& target) {
           return stacks.contains(target.stack);
         });
}

// Garbage can be seen only before the collector runs.
bool is_batch_building(const History& history, const Suspect& suspect) {
  Bytes now = 0;
  for (const auto& [track, grew] : suspect.shares) now += track->changes.back().usage->last;
  return now > suspect.growth.bytes / 5 && now < suspect.growth.bytes / 3 * 2 &&
         history.evidence.duration() > suspect.growth.end;
}

// A pool stays as large when its blocks are freed, so it gets one look after it has stopped.
bool may_have_gone_idle(const History& history, const Suspect& suspect) {
  return suspect.is_pool && suspect.growth.trend == Trend::kLevelledOff &&
         std::ranges::none_of(history.evidence.searches, [&](const Search& search) {
           return search.process == suspect.process &&
                  search.time > suspect.growth.end + kEarlyLook && suspect.was_sought_by(search);
         });
}

// Such a cache is known by its stacks, and only a walk through all native code would reach it.
bool fills_bounded_cache(const Evidence& evidence, StackId stack) {
  return std::ranges::any_of(evidence.frames_of(stack), [](const Frame* frame) {
    return std::ranges::any_of(known_faults(), [&](const KnownFault& fault) {
      return fault.kind == KnownFault::Kind::kBounded && fault.has(*frame);
    });
  });
}

bool may_be_finding(const Suspect& suspect) {
  const Growth& growth = suspect.growth;
  // The first steps fill every library's caches.
  constexpr int64_t kFirstSteps = 4;
  const bool is_warming_up = suspect.steps_ended.value_or(kFirstSteps) < kFirstSteps &&
                             growth.end - growth.begin < 3 * kEarlyLook;
  return !is_warming_up &&
         static_cast<double>(growth.bytes) + kSoon * growth.per_second >= kMaterial &&
         growth.trend != Trend::kSlowing;
}

// A search looks for all of its process's suspects, so that their holders can be compared.
void wish_for_suspects(const History& history, std::vector<Suspect> suspects,
                       std::vector<Wish>& wishes) {
  std::erase_if(suspects, [&](const Suspect& suspect) {
    if (suspect.growth.trend == Trend::kRecurring) return !is_batch_building(history, suspect);
    return (suspect.has_stopped() && !may_have_gone_idle(history, suspect)) ||
           suspect.fills_up_to || suspect.largest().kind == BlockKind::kUnmappedFile ||
           fills_bounded_cache(history.evidence, suspect.largest().stack);
  });
  std::map<ProcessId, Bytes> largest;
  std::map<ProcessId, SearchOrder> orders;
  for (const Suspect& suspect : suspects) {
    largest[suspect.process] = std::max(largest[suspect.process], suspect.growth.bytes);
    SearchOrder& order = orders.try_emplace(suspect.process, suspect.process).first->second;
    order.largest.insert(suspect.largest().stack);
    order.may_be_loading &= suspect.growth.may_be_loading;
    order.in_pass.merge(functions_in_pass(history.evidence, suspect));
    for (const Suspect::TrackGrowth& share : suspect.shares) {
      if (fills_bounded_cache(history.evidence, share.track->stack)) continue;
      order.stacks.insert(share.track->stack);
      order.grew += share.grew;
      if (suspect.is_pool) order.pools.insert(share.track->stack);
    }
  }
  for (const Suspect& suspect : suspects) {
    if (suspect.growth.bytes < std::min(8 * kMiB, largest[suspect.process] / 4)) continue;
    const auto is_its = [&](const Target& target) {
      return std::ranges::any_of(suspect.shares, [&](const Suspect::TrackGrowth& share) {
        return share.track->stack == target.stack;
      });
    };
    const auto sought_it = [&](const Search& search) {
      return search.targets.empty() ||
             (suspect.was_sought_by(search) && !came_before_small_objects(suspect, search));
    };
    Wish wish{orders[suspect.process], suspect.growth.begin, suspect.growth.bytes,
              searches_of(history.evidence, suspect.process, sought_it), may_be_finding(suspect)};
    // One answer is enough if it has a bound, by its holder or by being freed in batches.
    const auto is_answer = [&](const Search* search) {
      Bytes all = 0;
      Bytes bounded = 0;
      for (const Target& target : search->targets) {
        if (!is_its(target) || !target.hop) continue;
        all += target.weight;
        if (is_bounded(*search, *target.hop)) bounded += target.weight;
      }
      if (suspect.growth.trend == Trend::kRecurring) return all > 0;
      return !suspect.growth.is_beside_a_buffer() && 2 * bounded > all;
    };
    if (std::ranges::none_of(wish.earlier, is_answer) ||
        has_outgrown(history, suspect, *wish.earlier.back()))
      wishes.push_back(std::move(wish));
  }
}

// Without a probe, only the difference between two censuses can tell what grows.
void wish_for_unprobed(const History& history, std::vector<Wish>& wishes) {
  for (const ProcessId process : history.measured()) {
    if (history.evidence.processes[process].probed) continue;
    const Series series = history.series_of(
        process, [](const Account& account) { return account.ledger[Part::kUnexplained]; });
    const auto growth = find_growth(series, {.shortest = kEarlyLook, .smallest = 2 * kMiB});
    if (!growth) continue;
    const auto saw_it = [&](const Search& search) { return search.time >= growth->begin; };
    wishes.push_back({{process},
                      growth->begin,
                      growth->bytes,
                      searches_of(history.evidence, process, saw_it),
                      true});
  }
}

// For the page's graph of holders, which a job that does not grow should have too.
void wish_for_largest(const History& history, std::vector<Wish>& wishes) {
  constexpr Seconds kSettled = 30;
  const Evidence& evidence = history.evidence;
  if (evidence.periods.empty() || evidence.periods.back().accounts.empty()) return;
  const ProcessId process =
      std::ranges::max(evidence.periods.back().accounts, {}, [](const Account& one) {
        return one.ledger.total();
      }).process;
  const bool may_be_python =
      evidence.processes[process].python_version != 0 || evidence.run.from_outside;
  if (may_be_python && evidence.duration() >= history.imports_end(process) + kSettled)
    wishes.push_back({{process}, 0, 0, searches_of(evidence, process, [](const Search& /*any*/) {
                        return true;
                      })});
}

// What has been looked at least comes first, and then what has grown most.
std::optional<SearchOrder> next_search(const History& history, std::vector<Suspect> suspects) {
  std::vector<Wish> wishes;
  wish_for_suspects(history, std::move(suspects), wishes);
  wish_for_unprobed(history, wishes);
  if (wishes.empty()) wish_for_largest(history, wishes);
  std::erase_if(wishes, [&](const Wish& wish) { return !is_due(history.evidence, wish); });
  if (wishes.empty()) return std::nullopt;
  return std::ranges::min(
             wishes, {},
             [](const Wish& wish) { return std::pair(wish.earlier.size(), -wish.bytes); })
      .order;
}

}  // namespace

Requests plan_requests(const Evidence& evidence) {
  const History history(evidence);
  const std::vector<Suspect> suspects = find_suspects(history, kEarlyLook);
  std::optional<SearchOrder> search = next_search(history, suspects);
  if (search) search->methods = dotnet_methods_on(evidence, search->stacks);
  std::vector<ProcessId> finely = with_climbing_retention(history);
  std::ranges::copy(with_filling_pool(suspects), std::back_inserter(finely));
  return {with_growing_arenas(history), finely, search};
}

}  // namespace memwhy
