// For .NET: do live objects lead to these blocks, or only dead ones whose finalizers have not run?
// It marks objects as the collector would, but only reads. A real collection could free a tensor
// that the job is still using.
#pragma once

#include "collect/graph/search.h"
#include "common/protocol/dotnet.h"

namespace memwhy::graph {

// `runtime` is what the probe and the start-up hook go on telling of the process.
Result search_dotnet(const Task& task, PageSource& pages, const protocol::DotnetTables& runtime);

}  // namespace memwhy::graph
