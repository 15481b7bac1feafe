// Reads how PyTorch's modules nest.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "collect/graph/graph.h"
#include "collect/graph/python/python.h"
#include "model/holders.h"

namespace memwhy::graph {

// `hops` has the hop of each of `layers`. A module that has several parents is put under the first.
std::vector<Module> nest_modules(Python& python, const Graph& graph, std::span<const NodeId> layers,
                                 std::span<const std::optional<uint32_t>> hops);

}  // namespace memwhy::graph
