#include "model/window.h"
#include "trace/assertion.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace memwhy {
namespace {

template <typename Row>
std::vector<Row> only(std::vector<Row> rows, const std::vector<bool>& members) {
  std::erase_if(rows, [&](const Row& row) { return !members[row.process]; });
  return rows;
}

}  // namespace

Evidence window_of(const Evidence& whole, ProcessId root, Seconds since) {
  MEMWHY_ASSERT(root < whole.processes.size());
  Evidence window{.run = whole.run,
                  .processes = whole.processes,
                  .frames = whole.frames,
                  .stacks = whole.stacks,
                  .is_window = true};
  std::vector<bool> members;
  for (Process& process : window.processes) {
    members.push_back(members.size() == root || (process.parent && members[*process.parent]));
    process.started = std::max(0.0, process.started - since);
    if (process.teardown) *process.teardown -= since;
    if (process.ended) *process.ended -= since;
  }

  // All that came before becomes one reading, at time 0.
  std::map<std::pair<ProcessId, uint64_t>, Usage> levels;
  window.periods.emplace_back();
  for (const Period& period : whole.periods) {
    Period kept{period.id,
                std::max(0.0, period.end - since),
                only(period.accounts, members),
                only(period.usage, members),
                only(period.marks, members),
                only(period.devices, members),
                only(period.deaths, members)};
    if (period.end > since) {
      window.periods.push_back(std::move(kept));
      continue;
    }
    for (const Usage& usage : kept.usage) levels[usage.key()] = usage;
    kept.usage.clear();
    kept.deaths.clear();
    window.periods.front() = std::move(kept);
  }
  for (auto [key, usage] : levels) {
    usage.low = usage.high = usage.last;
    usage.fresh = 0;
    if (usage.blocks > 0) window.periods.front().usage.push_back(usage);
  }

  for (const Search& search : whole.searches) {
    if (search.time > since && members[search.process])
      window.searches.emplace_back(search).time -= since;
  }
  return window;
}

Evidence only_of(Evidence whole, ProcessId process) {
  const auto keep = [process](auto&... rows) {
    (std::erase_if(rows, [process](const auto& row) { return row.process != process; }), ...);
  };
  for (Period& period : whole.periods)
    keep(period.accounts, period.usage, period.marks, period.devices, period.deaths);
  keep(whole.searches, whole.peaks, whole.peak_searches);
  std::erase_if(whole.failed_allocations, [&](const auto& one) { return one.first != process; });
  whole.warnings.clear();
  return whole;
}

}  // namespace memwhy
