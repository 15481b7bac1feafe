#pragma once

#include <optional>
#include <string>

#include "supervise/job/command.h"
#include "supervise/limit/attempt.h"
#include "supervise/recording/loop.h"

namespace memwhy {

struct RunOptions {
  std::optional<std::string> output;
  bool force = false;
  bool forces_gc = false;
  bool counts_steps = true;
  RecordingOptions recording;
  std::string heap = "system";
  LimitPolicy limit_policy;
};

// The cgroup's or the machine's. 0 if unknown.
Bytes real_limit();

// `memwhy run`. It throws only before the job has started.
[[noreturn]] void run(const Command& command, const RunOptions& options);

}  // namespace memwhy
