// The threads of the janitor and its pressure gauge. They start only in a process that uses much
// memory, and step aside for calls that need a process with one thread. Without them there is no
// cache.
#pragma once

#include "heap/care/janitor.h"

namespace memwhy::heap {

void enable_janitor(Policy policy);

// `caller` is the code that called malloc.
void start_janitor(const void* caller);

// Between these two, neither thread exists.
void hold_janitor();
void release_janitor();

}  // namespace memwhy::heap
