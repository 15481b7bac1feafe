#include "collect/graph/routes.h"

#include <algorithm>
#include <queue>

#include "collect/graph/frameworks/classes.h"

namespace memwhy::graph {
namespace {

// A reference by name costs this, and the rest are measured against it.
constexpr uint64_t kName = 1 << 10;
constexpr uint64_t kGuess = 75 * kName;
constexpr uint64_t kLastResort = kName << 24;

uint64_t cost_of(const Root& root) {
  switch (root.kind) {
    case Root::Kind::kScript: return 0;
    // A call that the walk happens to meet has short ways to what its callers keep.
    case Root::Kind::kUserFrame: return kName / 4 + 3 * kName * std::min(root.depth, 3);
    case Root::Kind::kUserModule: return kName * 3 / 2;
    case Root::Kind::kLibraryFrame:
    case Root::Kind::kLibraryModule: return 10 * kName;
    case Root::Kind::kRuntime: return 20 * kName;
    case Root::Kind::kFinalizers:
    case Root::Kind::kGarbage: return kGuess;
    case Root::Kind::kVariable: return 3 * kGuess;
    case Root::Kind::kStack:
    case Root::Kind::kOutside: return kLastResort;
  }
  return 0;
}

uint64_t cost_of(Slot slot, const Node& from, const Node& to) {
  const ClassRole role = to.class_name != nullptr ? role_of(*to.class_name) : ClassRole::kUnknown;
  switch (slot.place()) {
    case Place::kAttributes:
    case Place::kFrame: return 0;
    // An autograd graph can be any length, but a weight in it is better named by its model.
    case Place::kNative:
      return role == ClassRole::kTensor && from.kind != Reference::Kind::kObject ? 20 * kName : 1;
    // A closure has its variables whether or not the walk happens to meet it running.
    case Place::kVariable:
      return to.type != nullptr && to.type->kind == Kind::kCell ? 4 * kName : kName;
    case Place::kAttribute:
    case Place::kValue: return kName;
    case Place::kItem: return kName * 5 / 4;
    // A way through a closure or a bound method is hard to follow.
    case Place::kField: return from.type->kind == Kind::kOther ? kName * 5 / 4 : 3 * kName;
    case Place::kOther: return 2 * kName;
    case Place::kKey:
    case Place::kOperand: return 8 * kName;
    case Place::kClass:
    case Place::kFar: return 50 * kName;
    case Place::kGuess: return is_owner(role) ? 4 * kGuess : kGuess;
  }
  return 0;
}

// A module, the dict of its attributes, or a dict among those.
bool is_part_of_layer(const Graph& graph, NodeId at) {
  for (int up = 0; up < 3 && at != kNoNode; ++up, at = graph.nodes[at].parent) {
    const Type* type = graph.nodes[at].type;
    if (type == nullptr || type->kind != Kind::kDict) return type != nullptr && type->may_be_layer;
  }
  return false;
}

}  // namespace

Routes::Routes(Graph& graph, std::span<const NodeId> ends, bool prefers_models) {
  gather(graph, ends);
  find_best(graph, prefers_models);
  number_tree();
  std::vector<std::pair<Vertex, Vertex>> sure;
  for (uint32_t arc = 0; arc < arcs_.size(); ++arc) {
    if (best_[arcs_[arc].to] == arc || is_sure(arc))
      sure.emplace_back(arcs_[arc].from, arcs_[arc].to);
  }
  dominators_ = immediate_dominators(size(), sure);
}

// Backwards from the ends.
void Routes::gather(Graph& graph, std::span<const NodeId> ends) {
  std::ranges::sort(graph.edges, {},
                    [](const Edge& edge) { return std::pair(edge.to, edge.from); });
  vertices_.assign(graph.nodes.size(), kNoVertex);
  const auto add = [this](NodeId node) {
    if (node == kNoNode) return kTop;
    if (vertices_[node] == kNoVertex) {
      vertices_[node] = static_cast<Vertex>(nodes_.size());
      nodes_.push_back(node);
    }
    return vertices_[node];
  };
  for (const NodeId end : ends) add(end);
  for (Vertex vertex = 1; vertex < nodes_.size(); ++vertex) {
    const Node& node = graph.nodes[nodes_[vertex]];
    arcs_.push_back({add(node.parent), vertex, node.slot});
    if (node.parent == kNoNode) continue;
    const Address address = node.address;
    for (const Edge& edge : std::ranges::equal_range(graph.edges, address, {}, &Edge::to)) {
      const bool is_from_garbage =
          graph.first_garbage <= edge.from && edge.from < graph.end_of_garbage;
      if (!is_from_garbage || nodes_[vertex] >= graph.first_garbage)
        arcs_.push_back({add(edge.from), vertex, edge.slot});
    }
  }
}

// Dijkstra's algorithm. Of equals, the one that the walk came to first wins.
void Routes::find_best(const Graph& graph, bool prefers_models) {
  const Adjacency out(size(), arcs_.size(), [this](uint32_t arc) { return arcs_[arc].from; });
  is_guessed_.assign(size(), false);
  best_.assign(size(), 0);
  costs_.assign(size(), UINT64_MAX);
  using Entry = std::tuple<uint64_t, NodeId, Vertex>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
  queue.emplace(costs_[kTop] = 0, 0, kTop);
  while (!queue.empty()) {
    const auto [cost, node, vertex] = queue.top();
    queue.pop();
    if (cost != costs_[vertex]) continue;
    if (vertex != kTop) {
      order_.push_back(vertex);
      const Arc& last = arc_to(vertex);
      is_guessed_[vertex] = is_guessed_[last.from] || last.slot.place() == Place::kGuess;
    }
    const bool is_in_model =
        prefers_models && vertex != kTop && is_part_of_layer(graph, nodes_[vertex]);
    for (const uint32_t arc : out.of(vertex)) {
      const auto& [from, to, slot] = arcs_[arc];
      const uint64_t step = from == kTop
                                ? cost_of(graph.roots.at(nodes_[to]))
                                : cost_of(slot, graph.nodes[nodes_[from]], graph.nodes[nodes_[to]]);
      const uint64_t total = cost + (is_in_model && step == kName ? 1 : step);
      if (total >= costs_[to]) continue;
      costs_[to] = total;
      best_[to] = arc;
      queue.emplace(total, nodes_[to], to);
    }
  }
}

void Routes::number_tree() {
  spans_.assign(size(), {0, 1});
  for (auto vertex = order_.rbegin(); vertex != order_.rend(); ++vertex)
    spans_[arc_to(*vertex).from].second += spans_[*vertex].second;
  std::vector<uint32_t> used(size(), 1);
  for (const Vertex vertex : order_) {
    const Vertex parent = arc_to(vertex).from;
    spans_[vertex].first = spans_[parent].first + used[parent];
    used[parent] += spans_[vertex].second;
  }
}

bool Routes::is_on_path(Vertex upper, Vertex lower) const {
  return spans_[lower].first - spans_[upper].first < spans_[upper].second;
}

// An operand is in use for an instant, and a way to a class is no reason for what the class keeps.
bool Routes::is_sure(uint32_t arc) const {
  const auto& [from, to, slot] = arcs_[arc];
  return slot.place() != Place::kGuess && slot.place() != Place::kOperand &&
         slot.place() != Place::kClass && costs_[from] < kLastResort &&
         (!is_guessed_[from] || is_guessed_[to]);
}

std::optional<Routes::Arc> Routes::arc_around(Vertex avoided, Vertex vertex) const {
  std::optional<Arc> best;
  for (const Arc& arc : std::ranges::equal_range(arcs_, vertex, {}, &Arc::to)) {
    if (is_sure(&arc - arcs_.data()) && !is_on_path(avoided, arc.from) &&
        (!best || costs_[arc.from] < costs_[best->from]))
      best = arc;
  }
  return best;
}

}  // namespace memwhy::graph
