#pragma once

#include "protocol/tables.h"

namespace memwhy::probe {

// Starts the agent on a thread of its own, if the supervisor has asked for anything.
// `caller` is the code that called the hook.
void follow_requests(protocol::Tables& tables, const void* caller);

// Loads the agent if need be. Null if that fails.
void* agents_entry(const char* entry);

// Fork handlers. A child forked while the agent is being loaded would find the loader half way
// through its work.
void hold_off_loading();
void allow_loading();

}  // namespace memwhy::probe
