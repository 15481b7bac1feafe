// What is large now, and what has risen lately. These are readings for a live view, and no verdict.
#pragma once

#include <functional>
#include <vector>

#include "analyze/history.h"

namespace memwhy {

struct RecentSize {
  Bytes bytes = 0;
  double per_second = 0;  // Of its lowest levels, so that the swing of a step does not count.
};

// `level` gives the bytes after a period, by its index.
RecentSize recent_size(const History& history, const std::function<Bytes(size_t)>& level);

struct RecentLine : RecentSize {
  const Frame* site = nullptr;
  DeviceId device = kHost;
  bool is_import = false;
};

// Of the lines that have memory now, the largest first.
std::vector<RecentLine> recent_lines(const History& history);

// The last in which some process was at work, and not shutting down.
// The evidence must have a period.
size_t latest_period(const Evidence& evidence);

}  // namespace memwhy
