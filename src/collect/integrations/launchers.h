// What the launchers of distributed jobs tell their processes.
#pragma once

#include <optional>

namespace memwhy {

// As given by torchrun, Slurm or MPI. torchrun itself has none, even if it inherited one.
std::optional<int> distributed_rank(int pid);

}  // namespace memwhy
