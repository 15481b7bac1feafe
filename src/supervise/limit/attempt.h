#pragma once

#include <csignal>
#include <functional>
#include <optional>

#include "collect/process_tree.h"
#include "model/evidence.h"
#include "supervise/job/job.h"
#include "supervise/limit/heap_room.h"

namespace memwhy {

struct LimitPolicy {
  std::optional<Bytes> limit;
  int restarts = 0;
  int stop_signal = SIGTERM;
  Seconds grace = 30;
};

// Waits for a job that has started, and stops it if the policy says so. `attempt` counts from 0.
// A job that passes the limit is frozen for `last_look`, and then killed. `heap_room` is null
// unless the job has a limit and a heap that caches.
Exit wait_within_limit(Job& job, ProcessTree& tree, const LimitPolicy& limit_policy, int attempt,
                       HeapRoom* heap_room, const std::function<void()>& last_look);

// Kills every process of the job, and waits until they are gone.
void end_tree(Job& job, ProcessTree& tree);

}  // namespace memwhy
