// Counts the pages that forked children share with each other, but no longer with their parent.
#pragma once

#include "collect/watched_process.h"
#include "model/evidence.h"

namespace memwhy {

// A parent with 100 MiB forks two workers, and then rewrites 30 MiB. The kernel now holds 130 MiB.
// The parent counts 100, and the workers count nothing, as they share every page that they have.
// But each worker shares 100 MiB and the parent only 70, so the missing 30 are found here, and
// added to the parent's account as copy-on-write.
//
// It also marks the children whose parent has ended.
void add_pages_left_to_children(WatchedProcesses& processes, const Evidence& evidence,
                                Period& period);

}  // namespace memwhy
