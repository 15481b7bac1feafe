#include "collect/graph/dotnet/search.h"

#include <algorithm>
#include <thread>

#include "collect/graph/answer.h"
#include "collect/graph/dotnet/names.h"
#include "collect/graph/dotnet/torchsharp.h"
#include "collect/graph/summary.h"

namespace memwhy::graph {
namespace {

Search scan(const Task& task, PageSource& pages, const DotnetProcess& dotnet,
            dotnet::LoadedCode& code) {
  Budget budget(task.limits);
  Memory memory(pages);
  Process process(task.pid, memory);
  Targets targets(task.samples(), memory);
  ManagedWalk walk(memory, dotnet.tables, code, targets, budget);
  const bool has_all_roots = walk_roots(dotnet.tables, dotnet.methods, process, walk);
  const ScopeCounts scopes = torchsharp::count_scopes(walk);
  if (has_all_roots) walk.walk_dead_objects();
  walk.follow_guesses();
  Search search{
      .outcome = has_all_roots || targets.are_found() ? budget.outcome() : SearchOutcome::kFailed,
      .objects_visited = walk.objects_visited(),
      .is_exact = !walk.native_heap().guesses_sizes() && !walk.is_crowded(),
      .scopes = scopes};
  if (budget.is_spent() && !task.limits.has_room()) return search;
  const std::vector<Found> sought = found_of(targets);
  std::vector<NodeId> ends;
  ends.reserve(sought.size());
  for (const Found& sample : sought) ends.push_back(sample.node);
  ManagedNames names(walk, dotnet.methods);
  write_answer(walk.graph(), Routes(walk.graph(), ends), names, process, sought, search);
  drop_unused_hops(search);
  return memory.has_ended() ? Search{} : search;
}

// As the hook counts them at its next look. Empty if it has stopped looking.
std::optional<uint64_t> collections_by_now(const protocol::DotnetTables& runtime) {
  constexpr int kMostNaps = 200;
  const uint64_t looks = runtime.looks;
  for (int naps = 0; naps < kMostNaps; ++naps) {
    // The first may have begun before this call.
    if (runtime.looks >= looks + 2) return runtime.collections;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return std::nullopt;
}

bool is_live(const Search& search, const Target& target) {
  return target.hop && !search.awaits_finalizer(target);
}

Bytes live_bytes(const Search& search) {
  Bytes bytes = 0;
  for (const Target& target : search.targets) bytes += is_live(search, target) ? target.weight : 0;
  return bytes;
}

}  // namespace

// What a scan finds live is so, but it can miss an object that a collection moves or that the job
// replaces meanwhile. So blocks are said to have no live object only if several scans agree.
// A peak does not last for several.
Result search_dotnet(const Task& task, PageSource& pages, const DotnetProcess& dotnet) {
  constexpr int kMostScans = 5;
  const int needed = task.is_for_peak ? 1 : 3;
  const protocol::DotnetTables& runtime = dotnet.tables;
  if (runtime.marker_type == 0 || !task.samples) return {};
  dotnet::LoadedCode code(task.pid, runtime.loaded);
  Search best;
  int undisturbed = 0;
  for (int scans = 0; scans < kMostScans && undisturbed < needed; ++scans) {
    const uint64_t collections = runtime.collections;
    const Search search = scan(task, pages, dotnet, code);
    if (std::ranges::all_of(search.targets,
                            [&](const Target& one) { return is_live(search, one); }))
      return {search};
    const bool is_whole = search.outcome == SearchOutcome::kComplete &&
                          (task.is_for_peak ? runtime.collections.load()
                                            : collections_by_now(runtime)) == collections;
    if (live_bytes(search) > live_bytes(best) ||
        (undisturbed == 0 && live_bytes(search) == live_bytes(best)))
      best = search;
    undisturbed += is_whole ? 1 : 0;
    if (search.outcome == SearchOutcome::kOutOfTime ||
        search.outcome == SearchOutcome::kOutOfMemory)
      break;
  }
  if (undisturbed == needed) return {best};
  if (best.outcome == SearchOutcome::kComplete) best.outcome = SearchOutcome::kFailed;
  for (Target& target : best.targets) {
    if (best.awaits_finalizer(target)) target.hop.reset();
  }
  return {best};
}

}  // namespace memwhy::graph
