// Runs ten times a second, and keeps the cache no larger than the job needs and its limits allow.
#pragma once

#include "injected/heap/core/heap.h"
#include "injected/heap/maintenance/demand_forecast.h"
#include "injected/heap/maintenance/pressure.h"
#include "injected/heap/maintenance/trimmer.h"

namespace memwhy::heap {

enum class Policy : uint8_t { kSteady, kLean };

class Scavenger {
 public:
  static constexpr Seconds kPause = 0.1;

  using ReadPressure = Pressure (*)();

  Scavenger(Heap& heap, Controls& controls, Policy policy, ReadPressure read_pressure,
            Trimmer::Trim trim)
      : heap_(heap),
        controls_(controls),
        policy_(policy),
        read_pressure_(read_pressure),
        trimmer_(trim) {}

  void run_once();

 private:
  Caching allowed_caching(Seconds now);

  Heap& heap_;
  Controls& controls_;
  Policy policy_;
  ReadPressure read_pressure_;
  DemandForecast forecast_;
  Trimmer trimmer_;
  Seconds last_round_ = 0;
  Seconds last_work_ = 0;
  Seconds critical_until_ = 0;
  int holes_found_ = 0;
};

}  // namespace memwhy::heap
