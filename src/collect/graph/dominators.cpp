// Semi-NCA, after Georgiadis. It has no recursion, since a graph can be a chain of any length.
#include "collect/graph/dominators.h"

#include <algorithm>
#include <numeric>

namespace memwhy::graph {
namespace {

struct Numbering {
  std::vector<Vertex> number;  // By vertex: its place in a depth-first order.
  std::vector<Vertex> vertex;  // These two are by that number.
  std::vector<Vertex> parent;
};

Numbering number_depth_first(size_t vertices, std::span<const std::pair<Vertex, Vertex>> arcs) {
  const Adjacency out(vertices, arcs.size(), [&](uint32_t arc) { return arcs[arc].first; });
  Numbering order{std::vector(vertices, kNoVertex)};
  std::vector<std::pair<Vertex, Vertex>> stack{{0, 0}};
  while (!stack.empty()) {
    const auto [vertex, parent] = stack.back();
    stack.pop_back();
    if (order.number[vertex] != kNoVertex) continue;
    order.number[vertex] = static_cast<Vertex>(order.vertex.size());
    order.vertex.push_back(vertex);
    order.parent.push_back(parent);
    for (const uint32_t arc : out.of(vertex))
      stack.emplace_back(arcs[arc].second, order.number[vertex]);
  }
  return order;
}

}  // namespace

std::vector<Vertex> immediate_dominators(size_t vertices,
                                         std::span<const std::pair<Vertex, Vertex>> arcs) {
  const Numbering order = number_depth_first(vertices, arcs);
  const Adjacency in(vertices, arcs.size(), [&](uint32_t arc) { return arcs[arc].second; });
  const auto count = static_cast<Vertex>(order.vertex.size());
  std::vector<Vertex> semi(count);
  std::iota(semi.begin(), semi.end(), 0);
  std::vector<Vertex> lowest = semi;
  std::vector<Vertex> ancestor = order.parent;
  std::vector<Vertex> path;
  // The lowest semidominator on the way up from `from`, among those after `current`.
  const auto evaluate = [&](Vertex from, Vertex current) {
    for (Vertex at = from; at > current && ancestor[at] > current; at = ancestor[at])
      path.push_back(at);
    for (; !path.empty(); path.pop_back()) {
      const Vertex at = path.back();
      lowest[at] = std::min(lowest[at], lowest[ancestor[at]]);
      ancestor[at] = ancestor[ancestor[at]];
    }
    return from > current ? lowest[from] : from;
  };
  for (Vertex current = count - 1; current > 0; --current) {
    for (const uint32_t arc : in.of(order.vertex[current])) {
      if (const Vertex from = order.number[arcs[arc].first]; from != kNoVertex)
        semi[current] = std::min(semi[current], evaluate(from, current));
    }
    lowest[current] = semi[current];
  }
  std::vector<Vertex> dominator = order.parent;
  std::vector<Vertex> result(vertices, kNoVertex);
  for (Vertex current = 1; current < count; ++current) {
    while (dominator[current] > semi[current]) dominator[current] = dominator[dominator[current]];
    result[order.vertex[current]] = order.vertex[dominator[current]];
  }
  return result;
}

}  // namespace memwhy::graph
