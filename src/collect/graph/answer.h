// Turns the routes to some samples into evidence: hops with names, and targets behind them.
#pragma once

#include <map>
#include <span>

#include "collect/graph/memory/process.h"
#include "collect/graph/python/names.h"
#include "collect/graph/routes.h"

namespace memwhy::graph {

struct Found {
  NodeId node;  // kNoNode if nothing reached it.
  Target target;
};

// `process` names the libraries' variables. It also writes a path to each of `others`, and returns
// their last hops.
std::vector<std::optional<uint32_t>> write_answer(const Graph& graph, const Routes& routes,
                                                  Names& names, Process& process,
                                                  std::span<const Found> samples, Search& search,
                                                  std::span<const NodeId> others = {});

}  // namespace memwhy::graph
