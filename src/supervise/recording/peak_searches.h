// Finds what holds each peak: as the job runs, and while it is stopped at a refusal or at its
// limit.
#pragma once

#include "analyze/peak/search_policy.h"
#include "collect/recorder.h"

namespace memwhy {

class PeakSearches {
 public:
  explicit PeakSearches(Recorder& recorder) : recorder_(recorder) {}

  void after_reading();

  // These two take a reading, and return when the search is over.
  void serve_refusals();
  void take_last_look();

 private:
  void search_stopped(ProcessId process);

  Recorder& recorder_;
  PeakSearchPolicy policy_;
  Seconds paused_ = 0;  // All the time for which refusals have kept the job waiting.
};

}  // namespace memwhy
