#include "collect/oom_monitor.h"

#include <algorithm>
#include <functional>
#include <string>
#include <utility>

#include "collect/proc.h"
#include "trace/log.h"

namespace memwhy {
namespace {

constexpr Seconds kLongestTimeToDie = 5;
constexpr Bytes kSmallestVictim = 4 * kMiB;  // The kernel would not choose a waiting shell.

}  // namespace

void OomMonitor::update_limit(int pid, double usable_share, Bytes used, Run& run) {
  const MemoryGroup group(std::to_string(pid));
  if (!proc::status(pid)) return;  // A dying process seems to be in the top group.
  if (group != group_) kills_ = group.kills();
  group_ = group;
  group_.set_usable_share(usable_share);
  if (const Bytes limit = group_.limit(); std::exchange(limit_, limit) != limit)
    run.set_limit(limit, used + group_.headroom());
}

void OomMonitor::mark_victims(std::vector<Ended> ended, int64_t own_kills, Seconds now,
                              Evidence& evidence) {
  if (const int64_t kills = group_.kills(); kills > kills_) {
    unmatched_ += kills - std::exchange(kills_, kills);
    killed_ = now;
  }
  unmatched_ =
      std::max<int64_t>(0, unmatched_ - (own_kills - std::exchange(own_kills_, own_kills)));
  std::ranges::sort(ended, std::greater(), &Ended::size);
  for (const auto& [id, size] : ended) {
    Process& process = evidence.processes[id];
    if (unmatched_ == 0 || process.teardown || size < kSmallestVictim) continue;
    process.killed_for_memory = true;
    trace::log("taking process {} for the one that the kernel killed", id);
    --unmatched_;
  }
  if (now > killed_ + kLongestTimeToDie) unmatched_ = 0;
}

}  // namespace memwhy
