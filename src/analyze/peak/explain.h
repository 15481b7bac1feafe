// Explains each memory's peak: by role, line, holder and module, and what would lower it.
#pragma once

#include <vector>

#include "analyze/finding.h"
#include "analyze/history.h"

namespace memwhy {

// Each process at the host's peak. A recording with no high-water marks has its highest reading.
std::vector<Snapshot> host_snapshots(const History& history);

// A pool that an import only reserved has the job's own data.
bool is_from_import(const History& history, ProcessId process, const BlockGroup& group);

// The diagnosis must have its findings and its devices.
void add_peaks(const History& history, Diagnosis& diagnosis);

}  // namespace memwhy
