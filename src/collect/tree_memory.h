// The memory of a process tree, less the files that it maps, as the kernel counts it.
#pragma once

#include <map>

#include "collect/proc.h"
#include "model/units.h"

namespace memwhy {

using Members = std::map<int, proc::Identity>;

// Cheap, and never too low: a shared page counts once for each process.
Bytes memory_at_most(const Members& members);

// A shared page counts once. It takes about 15 ms for each GiB.
Bytes memory_exactly(const Members& members);

}  // namespace memwhy
