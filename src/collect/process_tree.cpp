#include "collect/process_tree.h"

#include <algorithm>
#include <vector>

namespace memwhy {

std::optional<proc::Identity> ProcessTree::member(int pid) {
  if (pid == supervisor_) return has_root_ ? proc::identity(pid) : std::nullopt;
  if (non_members_.contains(pid)) return std::nullopt;
  auto identity = proc::identity(pid);
  std::optional<proc::Identity> ancestor = identity;
  constexpr int kDeepestTree = 1000;
  for (int depth = 0; ancestor && depth < kDeepestTree; ++depth) {
    if (ancestor->parent == supervisor_) return identity;
    if (ancestor->parent <= 1 || non_members_.contains(ancestor->parent)) {
      non_members_.insert(pid);
      break;
    }
    ancestor = proc::identity(ancestor->parent);
  }
  return std::nullopt;
}

std::map<int, proc::Identity> ProcessTree::scan() {
  std::vector<int> pids = proc::numbered_entries("/proc");
  std::ranges::sort(pids);
  std::erase_if(non_members_, [&](int pid) { return !std::ranges::binary_search(pids, pid); });
  std::map<int, proc::Identity> members;
  for (const int pid : pids) {
    if (auto identity = member(pid); identity && !identity->is_dead) members[pid] = *identity;
  }
  return members;
}

}  // namespace memwhy
