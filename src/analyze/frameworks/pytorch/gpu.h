// What the counters of PyTorch's GPU allocator show.
#pragma once

#include "analyze/finding.h"
#include "analyze/history.h"

namespace memwhy {

void check_devices(const History& history, Findings& findings, Dismissals& dismissed);

// It needs the findings of `check_devices`, to tell how much had built up.
void check_failed_allocations(const History& history, Findings& findings);

}  // namespace memwhy
