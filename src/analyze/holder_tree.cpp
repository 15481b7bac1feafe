#include "analyze/holder_tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analyze/frameworks/framework.h"
#include "analyze/holder_paths.h"

namespace memwhy {
namespace {

std::string name_of(const Paths& paths, uint32_t at) {
  const Hop& hop = paths.search.hops[at];
  if (hop.link == Link::kModule) return hop.label.empty() ? "(a module)" : hop.label;
  if (hop.link == Link::kFrame) return hop.label + "()";
  if (hop.link == Link::kGarbage)
    return fmt::format("(garbage: cycles through {})", short_type(hop));
  const std::string& text = paths.text_of(at);
  if (hop.link == Link::kNative) return text + " -> (native memory)";
  const bool has_own_text = !hop.parent || text != paths.text_of(*hop.parent);
  if (has_own_text || hop.type.empty()) return text;
  const bool is_key = is_a(paths.search.hops[*hop.parent], "dict");
  return is_key ? fmt::format("(the keys of {})", text) : text + " -> " + short_type(hop);
}

std::string detail_of(const Hop& hop) {
  if (hop.link == Link::kNative) return hop.type.substr(hop.type.rfind(' ') + 1);
  if (hop.link == Link::kVariable) return "likely; a variable of " + hop.type;
  if (hop.type.empty() || hop.link == Link::kGarbage) return "";
  if (!hop.length) return short_type(hop);
  return fmt::format("{}, {} {}", short_type(hop), count_text(*hop.length),
                     *hop.length == 1 ? "item" : "items");
}

// The reader has no use for a path into an array, or along the links of a list.
std::vector<uint32_t> shown_part(const Paths& paths, uint32_t last) {
  const std::vector<Hop>& hops = paths.search.hops;
  std::vector<uint32_t> path = paths.path_to(last);
  const auto is_end = [&](uint32_t at) {
    return hops[at].link == Link::kGarbage || any_framework(&Framework::is_value, hops[at]);
  };
  if (const auto end = std::ranges::find_if(path, is_end); end != path.end())
    path.erase(end + 1, path.end());
  path.resize(paths.length_before_chain(path));
  // What a wrapper has in native code is a part of it.
  if (path.size() > 1 && hops[path.back()].link == Link::kNative) path.pop_back();
  return path;
}

Bytes total_of(const Search& census) {
  Bytes total = 0;
  for (const Target& target : census.targets) total += target.weight;
  return total;
}

std::vector<HolderNode> largest_first(const std::vector<HolderNode>& nodes) {
  std::vector<std::vector<size_t>> children(nodes.size());
  for (size_t at = 1; at < nodes.size(); ++at) children[nodes[at].parent].push_back(at);
  std::vector<HolderNode> sorted;
  for (std::vector<std::pair<size_t, size_t>> stack{{0, 0}}; !stack.empty();) {
    const auto [at, parent] = stack.back();
    stack.pop_back();
    sorted.emplace_back(nodes[at]).parent = parent;
    std::ranges::stable_sort(children[at], {}, [&](size_t child) { return nodes[child].bytes; });
    for (const size_t child : children[at]) stack.emplace_back(child, sorted.size() - 1);
  }
  return sorted;
}

}  // namespace

std::vector<HolderNode> holder_tree(const Search& census) {
  const Paths paths(census, nullptr);
  std::vector<HolderNode> nodes{{.bytes = total_of(census)}};
  std::map<std::tuple<size_t, std::string, std::string, std::string>, size_t> known;
  for (const Target& target : census.targets) {
    if (!target.hop) continue;
    const std::vector<uint32_t> path = shown_part(paths, *target.hop);
    const std::string other = target.other_hop ? paths.other_holder_of(target) : "";
    size_t parent = 0;
    bool is_shared = false;
    for (size_t depth = 0; depth < path.size(); ++depth) {
      const bool dominates = is_dominated_at(target, depth);
      if (!dominates && depth + 1 < path.size()) {
        // Many paths into a module's objects begin in other modules. That is not worth a remark.
        is_shared |= depth > 0;
        continue;
      }
      HolderNode node{parent, name_of(paths, path[depth]), detail_of(census.hops[path[depth]])};
      if ((is_shared || !dominates) && other != node.name) node.shared_with = other;
      const auto [entry, is_new] =
          known.try_emplace({parent, node.name, node.detail, node.shared_with}, nodes.size());
      if (is_new) nodes.push_back(std::move(node));
      nodes[parent = entry->second].bytes += target.weight;
      is_shared = false;
    }
  }
  return largest_first(nodes);
}

const Search* largest_census(const Evidence& evidence) {
  std::map<ProcessId, const Search*> latest;
  for (const Search& search : evidence.searches) {
    if (search.is_census && !search.targets.empty()) latest[search.process] = &search;
  }
  if (latest.empty()) return nullptr;
  return std::ranges::max_element(latest, {},
                                  [](const auto& entry) { return total_of(*entry.second); })
      ->second;
}

}  // namespace memwhy
