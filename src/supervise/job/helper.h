// A small child process of memwhy's, which is no part of the job.
#pragma once

#include <functional>
#include <vector>

#include "collect/descriptor.h"

namespace memwhy {

class Helper {
 public:
  Helper() = default;

  // The child runs `work` and exits. It has only `kept` and its end of the connection open.
  // If it cannot be started, it is never alive.
  Helper(const char* name, std::vector<int> kept, const std::function<void(int connection)>& work);

  [[nodiscard]] int pid() const { return pid_; }
  [[nodiscard]] int connection() const { return connection_.get(); }
  [[nodiscard]] bool is_alive() const;

  // Not every container has an init that would reap it.
  void end();

 private:
  int pid_ = 0;
  Descriptor connection_;
};

// Stopped by a signal or, unless `only_by_signal`, by a debugger.
bool is_stopped(int pid, bool only_by_signal = true);

}  // namespace memwhy
