#pragma once

#include "model/evidence.h"

namespace memwhy {

// The evidence of one process and its descendants, as if the run had begun at `since`. It is for
// one test, or one cell of a notebook.
Evidence window_of(const Evidence& whole, ProcessId root, Seconds since);

// The evidence of one process alone.
Evidence only_of(Evidence whole, ProcessId process);

}  // namespace memwhy
