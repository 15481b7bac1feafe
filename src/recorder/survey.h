// Sorts a process's mappings by what they are for. It needs smaps, which is dear to read, so it is
// done now and then, and the cheap counters in `status` carry the ledger in between.
#pragma once

#include <span>

#include "evidence/units.h"
#include "recorder/live_blocks.h"
#include "recorder/proc.h"

namespace memwhy {

struct Survey {
  // Anonymous memory, with what is swapped out.
  Bytes anonymous = 0;
  Bytes exclusive = 0;  // Shared with no relative.
  Bytes stacks = 0;
  Bytes library_data = 0;
  Bytes probe = 0;
  Bytes managed = 0;      // In .NET's reservations.
  Bytes unexplained = 0;  // In no heap, and in no mapping that the probe saw.

  Bytes tables = 0;      // Ours, among the shared memory.
  Bytes data_files = 0;  // Mapped, and not programs or libraries.
  bool has_cuda = false;

  // PSS as a share of RSS.
  double file_share = 1;
  double shared_share = 1;
};

// `blocks` should hold every block that was live at any time while `mappings` was read.
Survey survey(std::span<const proc::Mapping> mappings, std::span<const LiveBlock> blocks,
              std::span<const protocol::Reservation> managed = {});

}  // namespace memwhy
