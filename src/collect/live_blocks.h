// Reads a process's live samples, and finds how much of each is in memory.
#pragma once

#include <cstdint>
#include <vector>

#include "collect/descriptor.h"
#include "collect/residency_estimate.h"
#include "common/protocol/tables.h"
#include "model/units.h"

namespace memwhy {

struct LiveBlock {
  protocol::Block block;
  Bytes resident;  // Its weight, times the share of its pages that are in memory or swap.
  bool is_new;     // Since the last reading.
  uint32_t slot = 0;
};

// One that was live at a high. If it has been freed since, its pages can no longer be looked at.
struct HighBlock {
  protocol::Block block;
  Bytes resident = 0;
  Bytes unseen = 0;  // What may have been resident beside that.
};

class LiveBlocks {
 public:
  LiveBlocks(int pid, const protocol::Tables& tables);

  std::vector<LiveBlock> read();

  // The same, but new blocks will still be new at the next `read`.
  std::vector<LiveBlock> peek();

  // Those of one memory's high with this number. Call it right after `read`, or once the process
  // has ended.
  [[nodiscard]] std::vector<HighBlock> at_high(uint8_t device, uint64_t high, bool has_ended) const;

  // Where the kernel is emulated, these are all that tells which pages are resident.
  void note_smaps(std::span<const proc::Mapping> mappings);

  // False once the process has exited or replaced its program.
  [[nodiscard]] bool is_current() const;

 private:
  // Reading pagemap is costly, so a block whose pages stay the same is looked at less and less
  // often: after skipping 1, 3, 7 and then 8 readings. Any change brings it back to every reading.
  struct SlotState {
    uint64_t born_ns = 0;
    uint64_t address = 0;
    uint64_t size = 0;
    double resident_share = -1;  // Until the first look.
    int wait = 0;                // Readings until the next look, which grows while nothing changes.
    int waited = 0;
    int unchanged = 0;  // Looks in a row.
    bool is_new = false;
    bool has_shrunk = false;
  };

  std::vector<LiveBlock> measure();
  void refresh(SlotState& state, protocol::BlockKind kind) const;
  [[nodiscard]] double resident_share(uint64_t address, uint64_t size) const;

  const protocol::Tables& tables_;
  Descriptor pagemap_;
  ResidencyEstimate estimate_;
  std::vector<SlotState> slots_;  // By slot.
};

}  // namespace memwhy
