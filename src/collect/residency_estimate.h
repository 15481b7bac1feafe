// Guesses how much of a block is resident where there is no pagemap, from the resident size of the
// mapping that it lies in. Blocks from malloc are usually filled, so they get those pages first.
// What the job mapped itself is often a reserve, and gets the rest.
#pragma once

#include <span>
#include <vector>

#include "collect/proc.h"
#include "common/protocol/tables.h"

namespace memwhy {

class ResidencyEstimate {
 public:
  void update(std::span<const proc::Mapping> mappings, std::span<const protocol::Block> blocks);

  [[nodiscard]] double share(const protocol::Block& block) const;

 private:
  struct Area {
    uint64_t begin;
    uint64_t end;
    double resident;
    double in_malloc = 0;
    double mapped = 0;
  };
  std::vector<Area> areas_;
};

}  // namespace memwhy
