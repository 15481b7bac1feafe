// For .NET: which live objects lead to these blocks, or do only dead ones, whose finalizers have
// not run? It marks objects as the collector would, but only reads. A real collection could free a
// tensor that the job is still using.
#pragma once

#include "collect/graph/dotnet/roots.h"
#include "collect/graph/search.h"

namespace memwhy::graph {

struct DotnetProcess {
  const protocol::DotnetTables& tables;  // They go on changing.
  Methods methods;
};

Result search_dotnet(const Task& task, PageSource& pages, const DotnetProcess& dotnet);

}  // namespace memwhy::graph
