// Finds the job's processes, with or without a probe in them.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "collect/proc.h"

namespace memwhy {

class ProcessTree {
 public:
  // The job is every descendant of `supervisor`, apart from our own helpers. The supervisor adopts
  // orphans, so a process that daemonises stays in the tree.
  ProcessTree(int supervisor, std::set<int> helpers)
      : supervisor_(supervisor), non_members_(std::move(helpers)) {}

  // A job that we did not start: this process and its descendants.
  static ProcessTree rooted_at(int pid, std::set<int> helpers) {
    ProcessTree tree(pid, std::move(helpers));
    tree.has_root_ = true;
    return tree;
  }

  // The living members, by pid.
  std::map<int, proc::Identity> scan();

  std::optional<proc::Identity> member(int pid);

 private:
  int supervisor_;
  bool has_root_ = false;
  std::set<int> non_members_;  // Remembered, so that a busy machine costs one listing of /proc.
};

}  // namespace memwhy
