#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <ctime>

namespace memwhy::probe {

// Unlocked when zero, so that wiping it in a forked child releases it.
class SpinLock {
 public:
  void lock() {
    for (int tries = 0; held_.exchange(true, std::memory_order_acquire); ++tries) {
      if (tries < 64) {
        __builtin_ia32_pause();
      } else {
        // Sleeping lets a holder of lower priority run. nanosleep() is a cancellation point.
        const timespec pause{0, 20'000};
        syscall(SYS_nanosleep, &pause, nullptr);
      }
    }
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_{false};
};

class [[nodiscard]] Locked {
 public:
  explicit Locked(SpinLock& lock) : lock_(lock) { lock_.lock(); }
  ~Locked() { lock_.unlock(); }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;

 private:
  SpinLock& lock_;
};

}  // namespace memwhy::probe
