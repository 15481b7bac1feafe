// The wording of a peak, which the terminal and the page share.
#pragma once

#include <string>
#include <vector>

#include "analyze/finding.h"

namespace memwhy {

// The diagnosis's own, and the largest on a GPU if that is another. Small ones are left out.
std::vector<const Peak*> peaks_to_show(const Diagnosis& diagnosis);

std::string heading_of(const Peak& peak);  // "At the peak, after 3 s, 480 MiB was live"
std::string label_of(Role role);           // "optimizer state"

struct RoleRow {
  std::string role;
  Bytes bytes;
  std::string owners;  // "model.blocks[*].attention 11 GiB, model.head 2.1 GiB"
};
// Largest first. Where no role is known, each large owner has a row, with no role.
std::vector<RoleRow> rows_of(const Peak& peak);

// It follows "OUT OF MEMORY": " in step 3, at train.py:41".
std::string where_it_ran_out(const Peak& peak, bool names_line);

// "It asked for 1.5 GiB, with 23 GiB of the GPU's 24 GiB in tensors." The peak must have a refusal.
std::string refusal_of(const Peak& peak);

}  // namespace memwhy
