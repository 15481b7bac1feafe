// Matches a leak against the table of known faults.
#pragma once

#include <vector>

#include "analyze/known_faults.h"
#include "analyze/leaks.h"

namespace memwhy {

// `shown` is what the rules made of the evidence. The first row that fits both takes its place.
// It adds what was compared for each row of a package that the leak has to do with to `results`.
Explanation with_known_fault(const Leak& leak, Explanation shown, std::vector<RuleResult>& results);

// The row of the pool whose regions this stack allocates, or null.
const KnownFault* pool_of(const History& history, ProcessId process, StackId stack);

}  // namespace memwhy
