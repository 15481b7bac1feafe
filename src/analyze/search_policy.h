// Decides, from the evidence so far, what more to ask of the job. No I/O.
#pragma once

#include <optional>
#include <vector>

#include "model/evidence.h"
#include "model/search_order.h"

namespace memwhy {

struct Requests {
  std::vector<ProcessId> sample_small_objects;
  std::vector<ProcessId> sample_finely;
  std::optional<SearchOrder> search;
};

Requests plan_requests(const Evidence& evidence);

}  // namespace memwhy
