// Runs ten times a second, and keeps the cache no larger than the job needs and its limits allow.
#pragma once

#include "injected/heap/core/heap.h"
#include "injected/heap/maintenance/demand_forecast.h"
#include "injected/heap/maintenance/pressure.h"
#include "injected/heap/maintenance/trimmer.h"

namespace memwhy::heap {

class Scavenger {
 public:
  static constexpr Seconds kPause = 0.1;

  using ReadPressure = Pressure (*)();

  Scavenger(Heap& heap, Controls& controls, Policy policy, ReadPressure read_pressure,
            Trimmer::Trim trim, Trimmer::ReadSize read_size)
      : heap_(heap),
        controls_(controls),
        policy_(policy),
        read_pressure_(read_pressure),
        read_size_(read_size),
        trimmer_(trim, read_size) {}

  void run_once();

  // The job's threads ask for these between rounds.
  void trim_if_grown() { trimmer_.trim_if_grown(running_time()); }
  void clear_ahead() {
    heap_.clear_ahead();
    ++clearings_;
  }

 private:
  [[nodiscard]] Seconds running_time() const;
  Caching allowed_caching(Seconds now);
  int64_t room_under_peak(int64_t live);
  bool has_idle_core(Seconds now);

  Heap& heap_;
  Controls& controls_;
  Policy policy_;
  ReadPressure read_pressure_;
  Trimmer::ReadSize read_size_;
  DemandForecast forecast_;
  Trimmer trimmer_;
  Seconds last_round_ = 0;  // In running time.
  Seconds wall_time_ = 0;   // Then.
  Seconds last_work_ = 0;
  Seconds critical_until_ = 0;
  int64_t outside_ = INT64_MAX;  // The resident bytes outside the heap, at the last round.
  int64_t most_needed_ = 0;      // Those and the live blocks together.
  Seconds crowded_until_ = 0;
  int64_t preemptions_ = 0;  // At the last round.
  int clearings_ = 0;        // Since then.
  int holes_found_ = 0;
};

}  // namespace memwhy::heap
