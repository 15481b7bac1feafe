// What the launchers of distributed jobs tell their processes.
#pragma once

#include <optional>

namespace memwhy {

// As given by torchrun, Slurm or MPI, or else LOCAL_RANK. torchrun itself has none, even if it
// inherited one.
std::optional<int> distributed_rank(int pid);

// Lightning's first process starts the other ranks, and only then gives itself LOCAL_RANK=0, where
// /proc does not show it.
bool was_started_by_rank_zero(int pid, int parent);

}  // namespace memwhy
