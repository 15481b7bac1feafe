// The threads of the scavenger and its pressure gauge. They start only in a process that uses much
// memory, and stop for calls that need a process with one thread. Without them there is no
// cache.
#pragma once

#include "injected/heap/maintenance/scavenger.h"

namespace memwhy::heap {

void enable_scavenger(Policy policy);

// `caller` is the code that called malloc.
void start_scavenger(const void* caller);

enum Call : uint8_t { kEnd = 1, kTrimIfGrown = 2, kClearAhead = 4 };

// Wakes it, if it is running, and does not wait.
void call_scavenger(Call call);

// Between these two, neither thread exists.
void suspend_scavenger();
void resume_scavenger();

}  // namespace memwhy::heap
