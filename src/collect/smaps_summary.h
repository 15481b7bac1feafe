// Sorts a process's mappings by what they are for. smaps is costly to read, so this is done now
// and then, and the ledger is updated from the cheap counters in `status` in between.
#pragma once

#include <span>

#include "collect/live_blocks.h"
#include "collect/proc.h"
#include "model/units.h"

namespace memwhy {

struct SmapsSummary {
  // Anonymous memory, with what is swapped out.
  Bytes anonymous = 0;
  Bytes exclusive = 0;  // Shared with no relative.
  Bytes stacks = 0;
  Bytes library_data = 0;
  Bytes probe = 0;
  Bytes managed = 0;      // In a managed runtime's heap.
  Bytes unexplained = 0;  // In no heap, and in no mapping that the probe saw.

  Bytes tables = 0;      // Ours, among the shared memory.
  Bytes data_files = 0;  // Mapped, and not programs or libraries.
  bool has_cuda = false;

  // PSS as a share of RSS.
  double file_share = 1;
  double shared_share = 1;
};

// `blocks` should hold every block that was live at any time while `mappings` was read.
// `managed` are the addresses that a managed runtime has reserved for its heap.
SmapsSummary summarize_smaps(std::span<const proc::Mapping> mappings,
                             std::span<const LiveBlock> blocks,
                             std::span<const proc::AddressRange> managed = {});

}  // namespace memwhy
