// Tells whether a job that failed did so for lack of memory, where no kill of ours or the kernel's
// says so.
#pragma once

#include "model/evidence.h"

namespace memwhy {

// kRefusal, kByAnother or kNone.
Stop why_it_failed(const Evidence& evidence, const Exit& exit);

// The refusal that the job failed of. Null if it has not failed, or had got over each one.
const FailedAllocation* fatal_refusal(const Evidence& evidence, const std::optional<Exit>& exit);

}  // namespace memwhy
