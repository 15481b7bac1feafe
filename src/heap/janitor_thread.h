// The janitor's thread. It starts only in a process that uses much memory, and steps aside for
// calls that need a process with one thread. Without it there is no cache.
#pragma once

#include "heap/care/janitor.h"

namespace memwhy::heap {

void enable_janitor(Policy policy);

// `caller` is the code that called malloc.
void start_janitor(const void* caller);

// Between these two, the thread does not exist.
void hold_janitor();
void release_janitor();

}  // namespace memwhy::heap
