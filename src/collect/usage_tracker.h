// Sums one process's live blocks by stack, and reports the sums that changed and the ages of the
// blocks that were freed. No I/O.
#pragma once

#include <map>
#include <span>
#include <tuple>
#include <vector>

#include "collect/live_blocks.h"
#include "collect/symbols/stack_translator.h"
#include "model/evidence.h"

namespace memwhy {

// For a stack that holds 8, 12, 12 and 0 MiB at four readings, the rows are:
//
//   reading   low   high   last
//   1           0      8      8
//   2           8     12     12
//   3         no row, unless one of its blocks was replaced by a new one
//   4           0     12      0
class UsageTracker {
 public:
  explicit UsageTracker(ProcessId process) : process_(process) {}

  // Adds a row for each stack whose blocks changed since the last call, and their deaths.
  void add_changes(std::span<const LiveBlock> blocks, StackTranslator& stacks, Period& period);

 private:
  struct UsageChange {
    Usage before;
    Usage now;
  };
  struct Sighting {
    uint32_t slot;
    uint64_t born_ns;
    Death if_freed;
  };

  void add_deaths(std::vector<Sighting> sightings, std::vector<Death>& deaths);

  ProcessId process_;
  std::map<std::tuple<StackId, BlockKind, DeviceId>, UsageChange> changes_;
  std::vector<Sighting> sightings_;  // At the last reading, in order of slot.
};

}  // namespace memwhy
