#pragma once

namespace memwhy::probe {

// Starts the agent on a thread of its own, if the supervisor has asked for a search. Call it at a
// safe point, inside an InProbe.
void start_search_if_wanted();

// Loads the agent if need be. Null if that fails.
void* agents_entry(const char* entry);

// Fork handlers. A child forked while the agent is being loaded would find the loader half way
// through its work.
void hold_off_loading();
void allow_loading();

}  // namespace memwhy::probe
