// Finds the job's processes, with or without a probe in them.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "recorder/proc.h"

namespace memwhy {

class ProcessTree {
 public:
  // The job is every descendant of `supervisor`, apart from our own helpers. The supervisor adopts
  // orphans, so a process that daemonises stays in the tree.
  ProcessTree(int supervisor, std::set<int> helpers)
      : supervisor_(supervisor), strangers_(std::move(helpers)) {}

  // The living members, by pid.
  std::map<int, proc::Identity> scan();

  std::optional<proc::Identity> member(int pid);

 private:
  int supervisor_;
  std::set<int> strangers_;  // Remembered, so that a busy machine costs one listing of /proc.
};

}  // namespace memwhy
