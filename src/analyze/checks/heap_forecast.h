// What a job's resident memory would be on memwhy's heap, which keeps no freed page beyond the peak
// of live memory under `steady`, and few under `lean`.
#pragma once

#include <optional>

#include "analyze/history.h"

namespace memwhy {

struct HeapForecast {
  struct Sizes {
    Bytes peak = 0;
    Bytes between_steps = 0;
  };
  Sizes now;
  Sizes lean;  // `steady` has the same peak, and stays there while the job is busy.
};

// Of all the job's processes, until `end`. Empty if most of the peak is in blocks that the heap
// would leave to malloc.
std::optional<HeapForecast> forecast_heap(const History& history, Seconds end);

}  // namespace memwhy
