#include "collect/graph/summary.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

namespace memwhy::graph {
namespace {

constexpr uint32_t kNoHop = UINT32_MAX;

// With what lies behind it by a second path.
std::vector<Bytes> weights_of(const Search& search) {
  std::vector<Bytes> weights(search.hops.size());
  for (const Target& target : search.targets) {
    for (const auto hop : {target.hop, target.other_hop}) {
      if (hop) weights[*hop] += std::max<Bytes>(target.weight, 1);
    }
  }
  for (size_t at = weights.size(); at-- > 0;) {
    if (const auto parent = search.hops[at].parent) weights[*parent] += weights[at];
  }
  return weights;
}

// Each hop becomes the one that `replacement` gives among `hops`.
void replace_hops(Search& search, std::vector<Hop> hops, const std::vector<uint32_t>& replacement) {
  search.hops = std::move(hops);
  for (Target& target : search.targets) {
    if (target.hop) target.hop = replacement[*target.hop];
    if (target.other_hop) target.other_hop = replacement[*target.other_hop];
  }
}

// Its label does not come from the source, so there can be any number of its like.
bool is_item(const Hop& hop) {
  return hop.link == Link::kIndex || (hop.link == Link::kKey && !hop.label.starts_with('\'')) ||
         hop.link == Link::kUnnamed;
}

std::vector<bool> find_large_items(const Search& search, const std::vector<Bytes>& weights) {
  constexpr size_t kMostInOne = 4;
  constexpr Bytes kLarge = kMiB;
  std::map<uint32_t, std::vector<uint32_t>> by_parent;
  for (uint32_t at = 0; at < search.hops.size(); ++at) {
    if (is_item(search.hops[at])) by_parent[search.hops[at].parent.value_or(kNoHop)].push_back(at);
  }
  std::vector<bool> is_large(search.hops.size());
  for (auto& [parent, items] : by_parent) {
    std::ranges::stable_sort(items, std::greater(), [&](uint32_t at) { return weights[at]; });
    // One stands out if the container has few, or if it is much larger than its neighbours.
    const Bytes usual = items.size() > kMostInOne ? weights[items[kMostInOne]] : 0;
    for (const uint32_t at : items)
      is_large[at] =
          weights[at] >= kLarge && weights[at] > 4 * usual && !search.hops[at].label.empty();
  }
  return is_large;
}

void merge_items(Search& search) {
  const std::vector<bool> is_large = find_large_items(search, weights_of(search));
  std::map<std::tuple<uint32_t, Link, std::string, std::string>, uint32_t> known;
  std::vector<Hop> hops;
  std::vector<uint32_t> replacement;
  for (Hop hop : search.hops) {
    if (hop.parent) hop.parent = replacement[*hop.parent];
    const bool is_among_many =
        hop.parent && hops[*hop.parent].label.empty() && is_item(hops[*hop.parent]);
    if (is_item(hop) && (!is_large[replacement.size()] || is_among_many)) hop.label.clear();
    const auto [entry, is_new] = known.try_emplace(
        {hop.parent.value_or(kNoHop), hop.link, hop.label, hop.type}, hops.size());
    if (is_new) {
      hops.push_back(hop);
    } else {
      hops[entry->second].count += hop.count;
      hops[entry->second].length.reset();
      hops[entry->second].capacity.reset();
    }
    replacement.push_back(entry->second);
  }
  replace_hops(search, std::move(hops), replacement);
}

void fold_small_branches(Search& search) {
  constexpr Bytes kMostLeaves = 1000;
  const std::vector<Bytes> weights = weights_of(search);
  Bytes total = 0;
  for (const Target& target : search.targets) total += target.weight;
  const auto fold = [&](uint32_t hop) {
    while (weights[hop] < total / kMostLeaves && search.hops[hop].parent)
      hop = *search.hops[hop].parent;
    return hop;
  };
  std::map<std::tuple<uint32_t, uint32_t, int64_t, bool>, Target> merged;
  for (Target target : search.targets) {
    if (!target.hop) continue;
    const uint32_t own = std::exchange(*target.hop, fold(*target.hop));
    if (target.other_hop) target.other_hop = fold(*target.other_hop);
    if (own != target.hop) target.viewed = 0;
    const bool is_pinned = target.viewed > 0 && target.viewed <= target.size / 3;
    const auto [entry, is_new] = merged.try_emplace(
        {*target.hop, target.other_hop.value_or(kNoHop), target.dominators, is_pinned}, target);
    if (!is_new) entry->second.weight += target.weight;
  }
  search.targets.clear();
  for (const auto& [key, target] : merged) search.targets.push_back(target);
}

}  // namespace

void drop_unused_hops(Search& search) {
  const std::vector<Bytes> weights = weights_of(search);
  std::vector<Hop> hops;
  std::vector<uint32_t> replacement(weights.size(), kNoHop);
  for (size_t at = 0; at < weights.size(); ++at) {
    if (weights[at] == 0) continue;
    replacement[at] = static_cast<uint32_t>(hops.size());
    Hop& hop = hops.emplace_back(std::move(search.hops[at]));
    if (hop.parent) hop.parent = replacement[*hop.parent];
  }
  replace_hops(search, std::move(hops), replacement);
}

void merge_small_hops(Search& census) {
  merge_items(census);
  fold_small_branches(census);
  drop_unused_hops(census);
}

}  // namespace memwhy::graph
