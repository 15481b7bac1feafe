// Decides, from the evidence so far, what more to ask of the job. No I/O.
#pragma once

#include <set>
#include <vector>

#include "evidence/evidence.h"

namespace memwhy {

struct Requests {
  std::vector<ProcessId> sample_small_objects;
};

Requests steer(const Evidence& evidence);

}  // namespace memwhy
