#pragma once

#include <cstdint>
#include <ctime>

#include "model/units.h"

namespace memwhy {

inline Seconds read_clock(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<Seconds>(now.tv_sec) + static_cast<Seconds>(now.tv_nsec) * 1e-9;
}

// The processor time that this thread has used. Pacing goes by it.
inline Seconds work_done() { return read_clock(CLOCK_THREAD_CPUTIME_ID); }

// Time since the job started, on the clock that the probe uses too.
class RunClock {
 public:
  [[nodiscard]] Seconds now() const { return read_clock(CLOCK_MONOTONIC) - start_; }
  [[nodiscard]] Seconds at(uint64_t probe_ns) const {
    return static_cast<Seconds>(probe_ns) * 1e-9 - start_;
  }

 private:
  Seconds start_ = read_clock(CLOCK_MONOTONIC);
};

}  // namespace memwhy
