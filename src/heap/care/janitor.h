// The rounds that keep the cache no larger than the job needs and the machine can afford.
#pragma once

#include "heap/care/pressure.h"
#include "heap/care/rhythm.h"
#include "heap/care/trimmer.h"
#include "heap/core/heap.h"

namespace memwhy::heap {

enum class Policy : uint8_t { kSteady, kLean };

class Janitor {
 public:
  static constexpr Seconds kPause = 0.1;

  using ReadPressure = Pressure (*)();

  Janitor(Heap& heap, Controls& controls, Policy policy, ReadPressure read_pressure,
          Trimmer::Trim trim)
      : heap_(heap),
        controls_(controls),
        policy_(policy),
        read_pressure_(read_pressure),
        trimmer_(trim) {}

  void do_round();

 private:
  Caching affordable(Seconds now);

  Heap& heap_;
  Controls& controls_;
  Policy policy_;
  ReadPressure read_pressure_;
  Rhythm rhythm_;
  Trimmer trimmer_;
  Seconds last_round_ = 0;
  Seconds last_work_ = 0;
  Seconds short_until_ = 0;
  int holes_found_ = 0;
};

}  // namespace memwhy::heap
