// The runtime cannot list its roots without a collection, so this reads them from its memory.
#pragma once

#include <map>
#include <string>

#include "collect/graph/dotnet/walk.h"
#include "collect/graph/memory/process.h"
#include "collect/integrations/dotnet/perf_map.h"

namespace memwhy::graph {

// The code of the job's own methods that led to the sought blocks, by where it ends.
using Methods = std::map<Address, CompiledMethod>;

// Null unless it lies in one of them.
const CompiledMethod* method_at(const Methods& methods, Address address);

// False if some kind of root was missed.
bool walk_roots(const protocol::DotnetTables& tables, const Methods& methods, Process& process,
                ManagedWalk& walk);

}  // namespace memwhy::graph
