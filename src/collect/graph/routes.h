// For the nodes that lead to some samples: the best way to each, and what dominates it.
//
// The walk's own paths wander, so these are chosen anew. The best is the shortest from the job's
// own variables, with Python's references ahead of guessed native ones. A guess that is not on a
// best path may be stale or weak, and does not count as a way around a holder.
#pragma once

#include <algorithm>
#include <optional>
#include <span>

#include "collect/graph/dominators.h"
#include "collect/graph/graph.h"

namespace memwhy::graph {

class Routes {
 public:
  struct Arc {
    Vertex from;
    Vertex to;
    Slot slot;
  };
  // Vertex 0 stands above all roots.
  static constexpr Vertex kTop = 0;

  // It sorts the graph's edges. With `prefers_models`, a way through PyTorch's modules is as short
  // as one step, so that a weight is named by its model and not by its optimizer.
  Routes(Graph& graph, std::span<const NodeId> ends, bool prefers_models = false);

  [[nodiscard]] size_t size() const { return nodes_.size(); }
  [[nodiscard]] Vertex vertex_of(NodeId node) const { return vertices_[node]; }
  [[nodiscard]] NodeId node_of(Vertex vertex) const { return nodes_[vertex]; }

  // Each comes after all that are on its best path. kTop is left out.
  [[nodiscard]] std::span<const Vertex> order() const { return order_; }
  // The last of its best path.
  [[nodiscard]] const Arc& arc_to(Vertex vertex) const { return arcs_[best_[vertex]]; }
  [[nodiscard]] size_t count_arcs_to(Vertex vertex) const {
    return std::ranges::equal_range(arcs_, vertex, {}, &Arc::to).size();
  }
  [[nodiscard]] Vertex dominator_of(Vertex vertex) const { return dominators_[vertex]; }

  // The last arc of the best path to `vertex` that does not pass `avoided`, if it is a sure one.
  [[nodiscard]] std::optional<Arc> arc_around(Vertex avoided, Vertex vertex) const;

 private:
  void gather(Graph& graph, std::span<const NodeId> ends);
  void find_best(const Graph& graph, bool prefers_models);
  void number_tree();
  [[nodiscard]] bool is_sure(uint32_t arc) const;
  [[nodiscard]] bool is_on_path(Vertex upper, Vertex lower) const;

  std::vector<Vertex> vertices_;  // By node.
  std::vector<NodeId> nodes_{kNoNode};
  std::vector<Arc> arcs_;  // In order of `to`.
  std::vector<Vertex> order_;
  std::vector<uint32_t> best_;
  std::vector<uint64_t> costs_;
  std::vector<bool> is_guessed_;  // Its best path has a guess.
  std::vector<Vertex> dominators_;
  std::vector<std::pair<uint32_t, uint32_t>> spans_;  // In the tree of best paths: first, count.
};

}  // namespace memwhy::graph
