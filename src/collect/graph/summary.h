// Makes a search small enough to record.
#pragma once

#include "model/holders.h"

namespace memwhy::graph {

// Drops the hops that no target lies behind.
void drop_unused_hops(Search& search);

// A census has a path for each of thousands of samples. This merges the like items of each
// container, except for a few large ones, and folds small branches into their parents:
//
//     rows[0].name  16 KiB
//     rows[9].name  16 KiB    become    rows[...].name  32 KiB
//     rows[7].tags  90 MiB              rows[7].tags    90 MiB
void merge_small_hops(Search& census);

}  // namespace memwhy::graph
