// Passes on to the probes what `plan_requests` has decided to ask of them.
#pragma once

#include "analyze/search_policy.h"
#include "collect/recorder.h"

namespace memwhy {

// It skips a process that has ended or has no probe.
void send_requests(const Requests& requests, Recorder& recorder);

}  // namespace memwhy
