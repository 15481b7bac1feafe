#pragma once

#include <optional>
#include <string>

#include "supervise/recording/loop.h"

namespace memwhy {

struct WatchOptions {
  int pid = 0;
  std::optional<std::string> output;
  bool force = false;
  RecordingOptions recording;
};

// `memwhy watch`: records a running process and its descendants from /proc, and reports. Throws
// Failure.
void watch(const WatchOptions& options);

}  // namespace memwhy
