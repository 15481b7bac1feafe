#include "analyze/peak/pieces.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include "analyze/frameworks/framework.h"

namespace memwhy {
namespace {

constexpr size_t kMostHoldersOfAStack = 16;
constexpr int kManyBlocks = 8;
constexpr Seconds kJustAfter = 3;

// The searches give this stack to the small objects that the probe saw only as arenas.
constexpr StackId kSmallObjects = 0;

Bytes part_of(Bytes bytes, Bytes share, Bytes whole) {
  const double fraction =
      static_cast<double>(share) / static_cast<double>(std::max<Bytes>(1, whole));
  return std::llround(std::min(1.0, fraction) * static_cast<double>(bytes));
}

// A block's line then says more than its holder would: "a thread's stack", or "a local Tensor".
bool has_no_name(const Paths& paths, const Target& target, const std::vector<uint32_t>& path) {
  const Link root = paths.search.hops[path.front()].link;
  if (root == Link::kStack || (root == Link::kManaged && path.size() == 1)) return true;
  const uint32_t holder = paths.holder_of(target);
  const Hop& object = paths.search.hops[holder];
  const bool is_unnamed = root == Link::kManaged || object.label.starts_with('(');
  return is_unnamed && path.size() > 1 && holder == path[1] &&
         any_framework(&Framework::is_value, object);
}

}  // namespace

Bytes unmapped_bytes(std::span<const Piece> pieces) {
  Bytes bytes = 0;
  for (const Piece& piece : pieces)
    bytes += piece.kind == BlockKind::kUnmappedFile ? piece.bytes : 0;
  return bytes;
}

bool is_outside_program(const Evidence& evidence, ProcessId id) {
  const Process& process = evidence.processes[id];
  return process.python_version == 0 && !process.runs_dotnet() &&
         std::ranges::any_of(evidence.processes, [&](const Process& other) {
           return other.python_version != 0 && other.started < process.started;
         });
}

Pieces::Pieces(const History& history, std::span<const Snapshot> snapshots)
    : history_(history), modules_(history.evidence) {
  for (const Snapshot& snapshot : snapshots) add(snapshot);
}

StackId Pieces::key_of(const BlockGroup& group) const {
  return group.kind == BlockKind::kUnsampledArena && !history_.sites.is_import(group.stack)
             ? kSmallObjects
             : group.stack;
}

// A search that saw the blocks in a pool comes first, and then the one that found most of each
// stack's bytes. Of those that found nearly all, one just after the snapshot is best, then one that
// saw who got the blocks from the call that made them, and then the nearest.
std::map<StackId, Pieces::Sighting> Pieces::best_sightings(
    const Snapshot& snapshot, const std::map<StackId, Bytes>& totals) const {
  std::map<StackId, Sighting> best;
  const auto merit = [&](const Sighting& one, Bytes total) {
    const Seconds later = one.search->time - snapshot.time;
    return std::tuple(one.search->has_divided(one.targets.front()->stack),
                      std::min(one.weight, total - total / 10), later >= 0 && later < kJustAfter,
                      2 * one.with_maker < one.weight, -std::abs(later));
  };
  for (const auto* searches : {&history_.evidence.peak_searches, &history_.evidence.searches}) {
    for (const Search& search : *searches) {
      if (search.process != snapshot.process || search.is_census) continue;
      std::map<StackId, Sighting> own;
      for (const Target& target : search.targets) {
        if (!totals.contains(target.stack)) continue;
        Sighting& sighting = own.try_emplace(target.stack, Sighting{&search}).first->second;
        sighting.targets.push_back(&target);
        if (target.hop) sighting.weight += target.weight;
        if (is_with_its_maker(history_.evidence, search, target))
          sighting.with_maker += target.weight;
      }
      for (auto& [stack, sighting] : own) {
        Sighting& kept = best[stack];
        const Bytes total = totals.at(stack);
        if (kept.search == nullptr || merit(sighting, total) > merit(kept, total))
          kept = std::move(sighting);
      }
    }
  }
  return best;
}

// Each has only a holder, a path and its part of `total`. Paths that end differently stay apart, as
// those to a weight and to its gradient do.
std::vector<Piece> Pieces::holders_in(const Search& search, std::span<const Target* const> targets,
                                      Bytes total) {
  const Paths& paths = paths_.try_emplace(&search, search, nullptr).first->second;
  std::map<std::pair<std::string, std::string_view>, Piece> by_name;
  Bytes sought = 0;
  int found = 0;
  for (const Target* target : targets) {
    sought += target->weight;
    if (!target->hop) continue;
    const std::vector<uint32_t> path = paths.path_to(*target->hop);
    const Link root = search.hops[path.front()].link;
    if (has_no_name(paths, *target, path)) continue;
    if (root == Link::kIdle) continue;  // It may have been in use at the peak.
    std::string name =
        modules_.holder_on(search, path).value_or(paths.text_of(paths.holder_of(*target)));
    if (root == Link::kGarbage) name = "(garbage that awaits the collector)";
    if (root == Link::kFinalizer) name = "(dead objects that were not disposed)";
    const std::string_view type = search.hops[path.back()].type;
    Piece& piece = by_name[{name, type.substr(0, type.find(' '))}];
    piece.bytes += target->weight;
    if (root == Link::kModule || root == Link::kFrame || root == Link::kFinalizer) ++found;
    if (!piece.path.empty()) continue;
    piece.holder = name;
    piece.is_in_divided_pool = search.has_divided(target->stack);
    for (const uint32_t hop : path) piece.path.push_back(&search.hops[hop]);
  }
  std::vector<Piece> holders;
  holders.reserve(by_name.size());
  for (auto& [name, piece] : by_name) {
    if (found >= kManyBlocks || sought > total) piece.bytes = part_of(total, piece.bytes, sought);
    holders.push_back(std::move(piece));
  }
  std::ranges::stable_sort(holders, std::greater(), &Piece::bytes);
  holders.resize(std::min(holders.size(), kMostHoldersOfAStack));
  return holders;
}

void Pieces::add(const Snapshot& snapshot) {
  std::map<StackId, Bytes> totals;
  for (const BlockGroup& group : snapshot.groups) totals[key_of(group)] += group.bytes;
  std::map<StackId, Sighting> sightings = best_sightings(snapshot, totals);

  // Blocks of a size that the search met go by those. Size 0 stands for all the others.
  using Kind = std::pair<StackId, Bytes>;
  struct Alike {
    std::vector<const BlockGroup*> groups;
    std::vector<const Target*> targets;
    Bytes total = 0;
  };
  std::map<Kind, Alike> kinds;
  std::set<Kind> met;
  for (const auto& [stack, sighting] : sightings) {
    for (const Target* target : sighting.targets) met.emplace(stack, target->size);
  }
  for (const BlockGroup& group : snapshot.groups) {
    if (group.kind == BlockKind::kUnmappedFile) {
      all.push_back({group, snapshot.process});
      continue;
    }
    const Kind kind(key_of(group), group.size);
    Alike& alike = kinds[met.contains(kind) ? kind : Kind(kind.first, 0)];
    alike.groups.push_back(&group);
    alike.total += group.bytes;
  }
  for (const auto& [stack, sighting] : sightings) {
    for (const Target* target : sighting.targets) {
      const Kind kind(stack, target->size);
      kinds[kinds.contains(kind) ? kind : Kind(stack, 0)].targets.push_back(target);
    }
  }

  for (const auto& [kind, alike] : kinds) {
    std::vector<Piece> holders;
    if (!alike.targets.empty())
      holders = holders_in(*sightings[kind.first].search, alike.targets, alike.total);
    for (const BlockGroup* group : alike.groups) {
      Piece rest{*group, snapshot.process};
      rest.module_name = modules_.find(snapshot.process, group->module);
      for (const Piece& found : holders) {
        Piece& piece = all.emplace_back(rest);
        piece.bytes = std::min(rest.bytes, part_of(group->bytes, found.bytes, alike.total));
        piece.holder = found.holder;
        piece.path = found.path;
        piece.is_in_divided_pool = found.is_in_divided_pool;
        rest.bytes -= piece.bytes;
      }
      if (rest.bytes > 0) all.push_back(std::move(rest));
    }
  }
}

}  // namespace memwhy
