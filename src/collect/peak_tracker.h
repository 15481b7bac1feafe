// Keeps, in the evidence, what was live at each memory's highest instant and at each refusal.
#pragma once

#include <span>
#include <vector>

#include "collect/watched_process.h"
#include "model/evidence.h"

namespace memwhy {

class PeakTracker {
 public:
  PeakTracker(Evidence& evidence, const RunClock& clock) : evidence_(evidence), clock_(clock) {}

  // Call it in each reading for every process with a probe, and once more when that has ended.
  // `watched` must last until `finish_reading`.
  void add(const WatchedProcess& watched, std::span<const LiveBlock> live);
  // `unmapped` is what one of those processes made, and no probe sees any longer.
  void finish_reading(const Snapshot& unmapped);

 private:
  struct Candidate {
    ProcessId process;
    HighWaterReader* reader;
    HighWaterReader::High high;
    std::vector<HighBlock> present;
  };

  void add_device(ProcessId process, DeviceId device, HighWaterReader& reader,
                  const HighWaterReader::High& high);

  Evidence& evidence_;
  const RunClock& clock_;
  std::vector<Candidate> candidates_;  // For the host.
  Bytes highest_ = 0;                  // The same.
  Seconds last_reading_ = 0;
};

}  // namespace memwhy
