// Gets the interpreter to call us between two of its own operations. A hook cannot start a thread
// or run Python: its caller may hold any lock, or be half way through changing anything.
#pragma once

#include "common/protocol/tables.h"

namespace memwhy::probe {

// Asks for a safe point, if there is anything to do at one. It is safe inside malloc.
void follow_requests(const protocol::Tables& tables);

}  // namespace memwhy::probe
