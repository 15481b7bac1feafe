// Samples Python's small objects. That costs a few percent, so it waits until the supervisor asks.
#pragma once

namespace memwhy::probe {

// Starts the sampling if it was asked for, and says whether it is on.
// Call it only when pymalloc is making an arena: the GIL is held then.
bool follow_small_object_request();

}  // namespace memwhy::probe
