#pragma once

#include "protocol/tables.h"

namespace memwhy::probe {

// Starts the agent on a thread of its own, if the supervisor has asked for a search.
// `caller` is the code that called the hook.
void follow_search_request(protocol::Tables& tables, const void* caller);

}  // namespace memwhy::probe
