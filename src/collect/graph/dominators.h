// Finds, for each vertex of a graph, the nearest one that every path from the root passes through.
// Dropping that one frees it.
#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace memwhy::graph {

using Vertex = uint32_t;
inline constexpr Vertex kNoVertex = UINT32_MAX;

// For each vertex, the indexes of some arcs.
class Adjacency {
 public:
  // `end_of(arc)` gives the vertex under which an arc is listed.
  template <typename EndOf>
  Adjacency(size_t vertices, size_t arcs, EndOf end_of) : starts_(vertices + 2), arcs_(arcs) {
    for (uint32_t arc = 0; arc < arcs; ++arc) ++starts_[end_of(arc) + 2];
    for (size_t at = 2; at < starts_.size(); ++at) starts_[at] += starts_[at - 1];
    for (uint32_t arc = 0; arc < arcs; ++arc) arcs_[starts_[end_of(arc) + 1]++] = arc;
  }

  [[nodiscard]] std::span<const uint32_t> of(Vertex vertex) const {
    return std::span(arcs_).subspan(starts_[vertex], starts_[vertex + 1] - starts_[vertex]);
  }

 private:
  std::vector<uint32_t> starts_;
  std::vector<uint32_t> arcs_;
};

// Vertex 0 is the root. It and any that it does not reach get kNoVertex.
std::vector<Vertex> immediate_dominators(size_t vertices,
                                         std::span<const std::pair<Vertex, Vertex>> arcs);

}  // namespace memwhy::graph
