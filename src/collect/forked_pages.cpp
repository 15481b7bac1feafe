#include "collect/forked_pages.h"

#include <algorithm>
#include <map>

namespace memwhy {

void add_pages_left_to_children(WatchedProcesses& processes, const Evidence& evidence,
                                Period& period) {
  std::map<ProcessId, Bytes> left;
  for (auto& [pid, child] : processes) {
    const Process& process = evidence.processes[child.id()];
    if (!process.forked) continue;
    if (!process.parent || evidence.processes[*process.parent].ended) {
      child.ledger_builder().mark_orphaned();
      continue;
    }
    WatchedProcess& parent = processes.at(evidence.processes[*process.parent].pid);
    if (parent.smaps_read_at() < process.started) continue;
    const Bytes bytes = child.ledger_builder().shared_with_relatives().value_or(0) -
                        parent.ledger_builder().shared_with_relatives().value_or(0);
    left[parent.id()] = std::max(left[parent.id()], bytes);
  }
  for (Account& account : period.accounts) {
    account.lowest[Part::kCopyOnWrite] = account.ledger[Part::kCopyOnWrite] +=
        left[account.process];
  }
}

}  // namespace memwhy
