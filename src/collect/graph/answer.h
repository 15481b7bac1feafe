// Turns the routes to some samples into evidence: hops with names, and targets behind them.
#pragma once

#include <map>
#include <span>

#include "collect/graph/memory/process.h"
#include "collect/graph/namer.h"
#include "collect/graph/routes.h"

namespace memwhy::graph {

struct Found {
  NodeId node;  // kNoNode if nothing reached it.
  Target target;
};

// Without those that were freed before anything reached them.
std::vector<Found> found_of(const Targets& targets);

// `process` names the libraries' variables. It also writes a path to each of `others`, and returns
// their last hops.
std::vector<std::optional<uint32_t>> write_answer(const Graph& graph, const Routes& routes,
                                                  Namer& names, Process& process,
                                                  std::span<const Found> samples, Search& search,
                                                  std::span<const NodeId> others = {});

}  // namespace memwhy::graph
