// What the counters of PyTorch's GPU allocator show.
#pragma once

#include "analyze/finding.h"
#include "analyze/history.h"

namespace memwhy {

void check_devices(const History& history, Findings& findings, Dismissals& dismissed);

// It needs the findings of `check_devices`, to tell how much had built up.
void check_failed_allocations(const History& history, Findings& findings);

// For a request that failed though the job's tensors left room for it.
std::optional<Remedy> remedy_outside_job(const Evidence& evidence, const FailedAllocation& failure);

}  // namespace memwhy
