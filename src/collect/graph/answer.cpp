#include "collect/graph/answer.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "collect/graph/frameworks/classes.h"

namespace memwhy::graph {
namespace {

using To = Reference::Kind;

constexpr int kDeepestPath = 40;
constexpr int kLongestRun = 5;  // Of classes. That is from a parameter to a node of its gradient.
constexpr int kKeysQuoted = 3;
constexpr uint32_t kNoHop = UINT32_MAX;

// Several nodes can make one hop: an instance and the dict of its attributes, a generator and its
// frame, or a run of native blocks.
class Answer {
 public:
  Answer(const Graph& graph, const Routes& routes, Namer& names, Process& process, Search& search)
      : graph_(graph), routes_(routes), names_(names), process_(process), search_(search) {}

  void write(std::span<const Found> samples, std::span<const NodeId> others) {
    for (const NodeId node : others) want(routes_.vertex_of(node));
    for (const Found& sample : samples) {
      if (sample.node != kNoNode) want(routes_.vertex_of(sample.node));
    }
    find_detours();
    for (const Vertex vertex : routes_.order()) {
      if (!facts_[vertex].is_wanted) continue;
      Facts& facts = facts_[vertex];
      const auto [hop, is_first] = hop_for(routes_.arc_to(vertex));
      facts.hop = hop;
      facts.is_gone =
          facts_[parent_of(vertex)].is_gone || (is_first && has_lost_its_variable(vertex, hop));
      const Vertex dominator = routes_.dominator_of(vertex);
      facts.dominators = dominator == Routes::kTop ? 0 : facts_[dominator].dominators;
      if (is_first) facts.dominators |= int64_t{1} << depths_[hop];
    }
    for (auto [node, target] : samples) {
      if (node != kNoNode && facts_[routes_.vertex_of(node)].is_gone) continue;
      if (node != kNoNode) place(routes_.vertex_of(node), target);
      search_.targets.push_back(target);
    }
  }

  [[nodiscard]] std::optional<uint32_t> hop_of(NodeId node) const {
    const Facts& facts = facts_[routes_.vertex_of(node)];
    return facts.is_gone ? std::nullopt : std::optional(facts.hop);
  }

 private:
  struct Facts {
    uint32_t hop = kNoHop;
    uint32_t children = 0;
    uint32_t detour = 0;
    bool is_wanted = false;
    bool is_gone = false;
    int64_t dominators = 0;
  };
  // A second way to a vertex. It counts for more if it goes around a container with many samples.
  struct Detour {
    Routes::Arc arc{};
    uint32_t children = 0;
    uint32_t hop = kNoHop;
  };

  [[nodiscard]] const Node& node_of(Vertex vertex) const {
    return graph_.nodes[routes_.node_of(vertex)];
  }
  [[nodiscard]] Vertex parent_of(Vertex vertex) const { return routes_.arc_to(vertex).from; }

  // Since the walk, the function has returned or the module has been cleared, as when Python ends.
  bool has_lost_its_variable(Vertex vertex, uint32_t hop) {
    const auto& [from, to, slot] = routes_.arc_to(vertex);
    if (from == Routes::kTop || parent_of(from) != Routes::kTop) return false;
    const Hop& root = search_.hops[facts_[from].hop];
    if (root.link == Link::kFrame) return names_.function_of(node_of(from)) != root.label;
    return root.link == Link::kModule && slot.place() == Place::kValue &&
           search_.hops[hop].label.empty();
  }

  void want(Vertex vertex) {
    for (; vertex != Routes::kTop && !facts_[vertex].is_wanted; vertex = parent_of(vertex)) {
      facts_[vertex].is_wanted = true;
      ++facts_[parent_of(vertex)].children;
    }
  }

  void find_detours() {
    constexpr int kFarthest = 64;
    for (const Vertex vertex : routes_.order()) {
      if (!facts_[vertex].is_wanted) continue;
      uint32_t& best = facts_[vertex].detour = facts_[parent_of(vertex)].detour;
      Vertex avoided = parent_of(vertex);
      for (int up = 0; avoided != routes_.dominator_of(vertex) && up < kFarthest; ++up) {
        const uint32_t children = facts_[avoided].children;
        if (node_of(avoided).kind == To::kObject && parent_of(avoided) != Routes::kTop &&
            children > detours_[best].children) {
          if (const auto arc = routes_.arc_around(avoided, vertex)) {
            best = static_cast<uint32_t>(detours_.size());
            detours_.push_back({*arc, children});
          }
        }
        avoided = parent_of(avoided);
      }
    }
    for (const Detour& detour : detours_) want(detour.arc.from);
  }

  void place(Vertex vertex, Target& target) {
    const Facts& facts = facts_[vertex];
    target.hop = facts.hop;
    target.dominators = facts.dominators;
    target.viewed = static_cast<Bytes>(bytes_viewed(vertex, target.size) % (uint64_t{1} << 48));
    if (const double share =
            std::max(share_viewed_in_arrow(vertex), share_viewed_in_polars(vertex));
        share > 0)
      target.viewed = std::max<Bytes>(1, std::llround(share * static_cast<double>(target.size)));
    if (facts.detour == 0) return;
    Detour& detour = detours_[facts.detour];
    if (detour.hop == kNoHop) detour.hop = hop_for(detour.arc).first;
    target.other_hop = detour.hop;
  }

  // From the bytes, the way up is by a buffer, perhaps its counts, and a vector to the array.
  double share_viewed_in_arrow(Vertex vertex) {
    constexpr int kFarthest = 4;
    bool has_buffer = false;
    for (int up = 0; vertex != Routes::kTop && up <= kFarthest; ++up, vertex = parent_of(vertex)) {
      const Node& node = node_of(vertex);
      if (node.class_name == nullptr) continue;
      if (const double share = has_buffer ? names_.share_viewed_by(node) : 0; share > 0)
        return share;
      has_buffer |= role_of(*node.class_name) == ClassRole::kArrowBuffer;
    }
    return 0;
  }

  // Text lies a few blocks below its column, which is the outermost that shows a buffer. A column
  // points at a buffer, and at its storage, which does too. So does each other column that shares
  // it, though the walk counts only the first few.
  double share_viewed_in_polars(Vertex vertex) {
    constexpr int kFarthest = 3;
    constexpr size_t kMostCounted = 12;
    size_t ways = 2;
    double share = 0;
    for (int up = 0; up < kFarthest && parent_of(vertex) != Routes::kTop; ++up) {
      ways = std::max(ways, routes_.count_arcs_to(vertex));
      vertex = parent_of(vertex);
      if (const double its = names_.share_viewed_by_column(node_of(vertex)); its > 0)
        share = ways <= kMostCounted ? its * static_cast<double>(ways - 1) : 1;
    }
    return std::min(share, 1.0);
  }

  // By the outermost of the views that lead straight to the block.
  uint64_t bytes_viewed(Vertex vertex, Bytes size) {
    constexpr int kMostViews = 6;
    const Block block{node_of(vertex).address, static_cast<uint64_t>(size)};
    uint64_t bytes = 0;
    for (int up = 0; vertex != Routes::kTop && up < kMostViews; ++up, vertex = parent_of(vertex)) {
      const Node& node = node_of(vertex);
      const ClassRole role = node.class_name != nullptr ? role_of(*node.class_name) : ClassRole{};
      if (const uint64_t viewed = names_.bytes_viewed_by(node, block)) bytes = viewed;
      const bool leads_on = role == ClassRole::kStorage ||
                            (node.type != nullptr && node.type->kind >= Kind::kMemoryView);
      const Place place = routes_.arc_to(vertex).slot.place();
      if ((up > 0 && !leads_on) || (place != Place::kNative && place != Place::kField)) break;
    }
    return bytes;
  }

  // With whether the arc's end is the first node of that hop.
  std::pair<uint32_t, bool> hop_for(const Routes::Arc& arc) {
    const Node& node = node_of(arc.to);
    if (arc.from == Routes::kTop)
      return {add_root(node, graph_.roots.at(routes_.node_of(arc.to))), true};
    const uint32_t above = facts_[arc.from].hop;
    const Place place = arc.slot.place();
    // For garbage, the cycle is the holder. Where in it a block hangs does not matter.
    const bool is_part = place == Place::kAttributes || place == Place::kFrame ||
                         (node.kind == To::kPayload && place != Place::kGuess);
    if (is_part || search_.hops[roots_[above]].link == Link::kGarbage) return {above, false};
    if (depths_[above] >= kDeepestPath) return {above, false};
    if (node.kind == To::kBlock || node.kind == To::kPayload) return add_native(node, above);

    // It has been replaced since the walk, and the length is that of another at its address.
    if (auto& length = search_.hops[above].length;
        place == Place::kItem && length && std::cmp_less_equal(*length, arc.slot.index()))
      length.reset();
    Hop hop{above};
    names_.describe(node, hop);
    const Node& parent = node_of(arc.from);
    if (parent.kind == To::kFrame && search_.hops[above].link == Link::kFrame &&
        (place == Place::kOperand || place == Place::kGuess)) {
      hop = {std::nullopt, Link::kOutside, search_.hops[above].label, hop.type, hop.length, 1,
             hop.capacity};
      return {append(hop), true};
    }
    const bool holds_attributes =
        routes_.arc_to(arc.from).slot.place() == Place::kAttributes ||
        (parent_of(arc.from) == Routes::kTop && search_.hops[above].link == Link::kModule);
    const bool may_quote =
        place == Place::kValue && !search_.is_census && quoted_[above]++ < kKeysQuoted;
    names_.name_link(parent, holds_attributes, node, arc.slot, may_quote, hop);
    if (search_.hops[above].label == "_PyRuntime" && names_.has_interned_strings(node))
      hop = {above, Link::kAttribute, "interned_strings", hop.type, hop.length};
    if (depths_[above] + 1 == kDeepestPath) hop = {above, Link::kChain, "", hop.type};
    return {append(hop), true};
  }

  // The hop has the run's first few classes, the last of them first.
  std::pair<uint32_t, bool> add_native(const Node& node, uint32_t above) {
    const bool is_first = search_.hops[above].link != Link::kNative;
    const std::string before = is_first ? "" : search_.hops[above].type;
    const std::string name = node.class_name != nullptr ? *node.class_name : "";
    const bool adds_class = !name.empty() && before.substr(0, before.find(' ')) != name &&
                            std::ranges::count(before, ' ') + 1 < kLongestRun;
    if (!is_first && !adds_class) return {above, false};
    const uint32_t owner = is_first ? above : search_.hops[above].parent.value_or(0);
    const std::string classes = before.empty() ? name : name + ' ' + before;
    const auto [entry, is_new] = runs_.try_emplace({owner, classes});
    if (is_new) entry->second = append({owner, Link::kNative, "", classes});
    return {entry->second, is_first};
  }

  uint32_t add_root(const Node& node, const Root& root) {
    Hop hop{.label = root.name};
    switch (root.kind) {
      case Root::Kind::kScript:
      case Root::Kind::kUserModule: hop.link = Link::kModule; break;
      case Root::Kind::kLibraryModule: hop.link = Link::kModule, hop.type = "module"; break;
      case Root::Kind::kUserFrame:
      case Root::Kind::kLibraryFrame: hop.link = Link::kFrame; break;
      case Root::Kind::kGarbage: return add_cycle(root.cycle);
      case Root::Kind::kVariable:
      case Root::Kind::kStack: return add_variable(root);
      case Root::Kind::kRuntime: hop.link = Link::kManaged; break;
      case Root::Kind::kFinalizers: hop.link = Link::kFinalizer; break;
      case Root::Kind::kOutside: hop.link = Link::kOutside; names_.describe(node, hop);
    }
    return append(hop);
  }

  // All the words of one variable are one root.
  uint32_t add_variable(const Root& root) {
    Hop hop{.link = root.library != nullptr ? Link::kVariable : Link::kStack};
    if (root.library != nullptr) {
      hop.label = process_.symbols_of(*root.library).name_at(root.variable, root.is_thread_local);
      hop.type = root.library->name;
    }
    const auto [entry, is_new] = runs_.try_emplace({kNoHop, hop.label + ' ' + hop.type});
    if (is_new) entry->second = append(hop);
    return entry->second;
  }

  // The first few of a cycle, and enough to show whose it is and what hides it from the collector.
  size_t count_shown(const std::vector<Node>& cycle) {
    constexpr size_t kFew = 6;
    if (cycle.size() <= kFew) return cycle.size();
    const auto is_jobs = [&](const Node& node) {
      Hop hop;
      names_.describe(node, hop);
      return is_jobs_class(hop);
    };
    const auto first_of_job = std::ranges::find_if(cycle, is_jobs);
    size_t count = kFew;
    for (size_t at = kFew; at < cycle.size(); ++at) {
      const Node& node = cycle[at];
      const bool hides = node.type == nullptr || !node.type->has(type_flag::kCollected);
      if (hides || cycle.begin() + static_cast<ptrdiff_t>(at) == first_of_job) count = at + 1;
    }
    return count;
  }

  uint32_t add_cycle(const std::vector<Node>& cycle) {
    Hop first{.link = Link::kGarbage};
    names_.describe(cycle.front(), first);
    uint32_t last = append(first);
    for (size_t at = 1, count = count_shown(cycle); at < count; ++at) {
      if (cycle[at].slot.place() == Place::kAttributes) continue;
      if (cycle[at].kind == To::kBlock) return append({last, Link::kNative});
      Hop hop{last};
      names_.describe(cycle[at], hop);
      const bool holds_attributes = at > 1 && cycle[at - 1].slot.place() == Place::kAttributes;
      names_.name_link(cycle[at - 1], holds_attributes, cycle[at], cycle[at].slot, false, hop);
      last = append(hop);
    }
    return last;
  }

  uint32_t append(Hop hop) {
    const auto id = static_cast<uint32_t>(search_.hops.size());
    depths_.push_back(hop.parent ? depths_[*hop.parent] + 1 : 0);
    roots_.push_back(hop.parent ? roots_[*hop.parent] : id);
    quoted_.push_back(0);
    search_.hops.push_back(std::move(hop));
    return id;
  }

  const Graph& graph_;
  const Routes& routes_;
  Namer& names_;
  Process& process_;
  Search& search_;
  std::vector<Facts> facts_{routes_.size()};  // By vertex.
  std::vector<Detour> detours_{1};            // The first stands for none.
  std::vector<int> depths_;                   // These three are by hop.
  std::vector<uint32_t> roots_;
  std::vector<int> quoted_;
  std::map<std::pair<uint32_t, std::string>, uint32_t> runs_;
};

}  // namespace

std::vector<Found> found_of(const Targets& targets) {
  std::vector<Found> all;
  for (const Targets::Target& target : targets.all()) {
    if (target.node == kNoNode && !target.is_live()) continue;
    all.push_back({target.node,
                   {.stack = target.stack,
                    .size = static_cast<Bytes>(target.block.size),
                    .weight = target.weight}});
  }
  return all;
}

std::vector<std::optional<uint32_t>> write_answer(const Graph& graph, const Routes& routes,
                                                  Namer& names, Process& process,
                                                  std::span<const Found> samples, Search& search,
                                                  std::span<const NodeId> others) {
  Answer answer(graph, routes, names, process, search);
  answer.write(samples, others);
  std::vector<std::optional<uint32_t>> hops;
  for (const NodeId node : others) hops.push_back(answer.hop_of(node));
  return hops;
}

}  // namespace memwhy::graph
