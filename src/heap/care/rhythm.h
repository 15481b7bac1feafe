// Learns how long the job goes without each amount of memory, and so how much it will need again
// soon. No I/O and no clock.
#pragma once

#include <cstdint>

#include "heap/core/kernel.h"

namespace memwhy::heap {

using kernel::Seconds;

// How long to wait for something to come back. It learns from each time that it was nearly missed.
class Patience {
 public:
  explicit constexpr Patience(Seconds least = 0) : least_(least) {}

  void saw(Seconds now);
  [[nodiscard]] bool expects(Seconds now) const;

 private:
  Seconds least_;
  Seconds seen_ = -1;
  Seconds gap_ = 0;  // The longest of late.
  Seconds learned_ = 0;
};

class Rhythm {
 public:
  // `peak` is the most that was live since the last call, and `is_busy` whether the job did
  // anything. Returns the most that it is expected to need.
  int64_t observe(Seconds now, int64_t peak, bool is_busy);

  [[nodiscard]] bool is_resting(Seconds now) const { return !activity_.expects(now); }

  constexpr Rhythm() {
    for (Patience& level : levels_) level = Patience(kBusyPatience);
  }

 private:
  static constexpr Seconds kBusyPatience = 5;
  static constexpr Seconds kIdlePatience = 1;
  static constexpr uint32_t kLevels = 384;  // The classes of sizes in MiB.

  Patience activity_{kIdlePatience};
  Patience levels_[kLevels];
};

}  // namespace memwhy::heap
