#pragma once

#include <csignal>
#include <optional>

#include "collect/process_tree.h"
#include "model/evidence.h"
#include "supervise/job/job.h"

namespace memwhy {

struct Bounds {
  std::optional<Bytes> limit;
  int restarts = 0;
  int stop_signal = SIGTERM;
  Seconds grace = 30;
};

// Waits for a job that has started, and stops it if the bounds say so. `attempt` counts from 0.
Exit see_through(Job& job, ProcessTree& tree, const Bounds& bounds, int attempt);

// Kills every process of the job, and waits until they are gone.
void end_tree(Job& job, ProcessTree& tree);

}  // namespace memwhy
