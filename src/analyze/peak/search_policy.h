// Decides when to look for the holders of a peak. A job can end a moment after its peak, so this is
// asked at every reading, and remembers what it has worked out.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "model/evidence.h"
#include "model/search_order.h"

namespace memwhy {

class PeakSearchPolicy {
 public:
  // The caller must start the search that it returns.
  std::optional<SearchOrder> next(const Evidence& evidence);

  // For a process that waits, after a refusal or at the limit. Empty if nothing is worth finding.
  std::optional<SearchOrder> for_stopped(const Evidence& evidence, ProcessId process);

 private:
  struct Wanted {
    std::map<StackId, Bytes> stacks;
    Bytes total = 0;
    Bytes small_objects = 0;
  };

  void add(const Evidence& evidence, const Snapshot& snapshot, Wanted& wanted);
  static Bytes beyond(const Wanted& wanted, const Wanted& sought);
  [[nodiscard]] Wanted known_once_level(const Evidence& evidence, ProcessId process);
  SearchOrder order_for(const Evidence& evidence, ProcessId process, const Wanted& wanted);

  std::vector<bool> is_import_{false};  // By stack.
  std::map<ProcessId, Wanted> sought_;
  std::map<ProcessId, Wanted> sought_once_level_;
  std::map<ProcessId, Wanted> sought_while_stopped_;
  Seconds latest_peak_ = -1;
  bool is_settled_ = false;  // Nothing is due until the peak changes.
};

}  // namespace memwhy
