#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <ctime>

#include "common/machine/instructions.h"
#include "common/protocol/tables.h"

namespace memwhy::probe {

// Unlocked when zero, so that wiping it in a forked child releases it.
using SpinLock = std::atomic<bool>;

// Test it before use. A holder may never come back, as when a signal handler jumps away or waits
// for another thread. The wait then fails, and switches the probe off.
class [[nodiscard]] Locked {
 public:
  Locked(SpinLock& lock, protocol::Header& header) : lock_(lock), is_held_(take(lock, header)) {}
  ~Locked() {
    if (is_held_) lock_.store(false, std::memory_order_release);
  }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;

  explicit operator bool() const { return is_held_; }

 private:
  // About 2 s, counted in naps so that time spent stopped does not count.
  static bool take(SpinLock& lock, protocol::Header& header) {
    constexpr int kSpins = 64;
    constexpr int kShortNaps = kSpins + 200;
    constexpr int kAllNaps = kShortNaps + 2000;
    for (int tries = 0; lock.exchange(true, std::memory_order_acquire); ++tries) {
      if (tries == kAllNaps) header.flags |= protocol::kLockAbandoned;
      if (header.is_off()) return false;
      if (tries < kSpins) {
        machine::relax();
      } else {
        // Sleeping lets a holder of lower priority run. nanosleep() is a cancellation point.
        const timespec nap{0, tries < kShortNaps ? 20'000 : 1'000'000};
        syscall(SYS_nanosleep, &nap, nullptr);
      }
    }
    return true;
  }

  SpinLock& lock_;
  bool is_held_;
};

}  // namespace memwhy::probe
