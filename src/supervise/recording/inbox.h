// Waits between readings: for probes, for questions from the job, and for the end of the recording.
#pragma once

#include <optional>

#include "collect/recorder.h"

namespace memwhy {

struct Inbox {
  const Recorder& recorder;
  Listener* listener;  // Null for a job that we did not start.
  int until;           // The recording is over when this becomes readable, but for the byte below.
  std::optional<Seconds> duration;

  // Returns by `deadline`, with any who have called. Empty once the recording is over.
  [[nodiscard]] std::optional<Listener::Callers> wait(Seconds deadline) const;

  // The supervisor sends a byte when it has stopped the job at its limit, and kills the job when it
  // gets one back.
  [[nodiscard]] bool is_last_look_wanted() const;
  void end_last_look() const;
};

}  // namespace memwhy
