#include "analyze/breakdown.h"

#include <algorithm>

#include "analyze/growth/teardown.h"
#include "analyze/peak/explain.h"
#include "model/thinning.h"

namespace memwhy {
namespace {

bool counts(const Track& track) {
  return protocol::counts_as_live(track.kind) && track.device == kHost;
}

// Over the tracks, each of which changes only now and then.
Bytes highest_sum(const Tracks& tracks, const std::vector<Period>& periods) {
  std::vector<Bytes> changes(periods.size() + 1);
  for (const Track* track : tracks) {
    Bytes before = 0;
    for (const auto& [at, usage] : track->changes) {
      const Bytes top = is_merged(periods, at) ? usage->high : usage->last;
      changes[at] += top - before;
      changes[at + 1] += usage->last - top;
      before = usage->last;
    }
  }
  Bytes level = 0;
  Bytes highest = 0;
  for (const Bytes change : changes) highest = std::max(highest, level += change);
  return highest;
}

// The last period before each process shut down, or none for one that ended long before the run.
std::map<ProcessId, size_t> last_periods(const History& history) {
  constexpr double kTeardownShare = 0.03;
  std::map<ProcessId, size_t> last;
  for (const ProcessId process : history.measured()) {
    const Series used = history.series_of(
        process, [](const Account& account) { return account.ledger[Part::kLive]; });
    const auto kept = before_teardown(used, history.criteria_for(process), kTeardownShare);
    if (!kept.empty() && !history.is_passing(process))
      last[process] = history.period_at(kept.back().end);
  }
  return last;
}

}  // namespace

StackSizes sizes_at_peak(const Evidence& evidence) {
  StackSizes sizes;
  for (const Snapshot& snapshot : host_snapshots(History(evidence))) {
    for (const BlockGroup& group : snapshot.groups) sizes[group.stack] += group.bytes;
  }
  return sizes;
}

StackSizes growth_by_stack(const Diagnosis& diagnosis) {
  StackSizes sizes;
  for (const auto* entries : {&diagnosis.findings, &diagnosis.notes}) {
    for (const Finding& entry : *entries) {
      for (const auto& [stack, bytes] : entry.shares) sizes[stack] += bytes;
    }
  }
  return sizes;
}

std::map<int, LineSizes> sizes_by_line(const Evidence& evidence, const Diagnosis& diagnosis,
                                       const std::string& file) {
  std::vector<int> line_of(evidence.stacks.size());
  for (StackId id = 1; id < line_of.size(); ++id) {
    const Frame& frame = evidence.frames[evidence.stacks[id].frame];
    line_of[id] = frame.file == file ? frame.line : line_of[evidence.stacks[id].caller];
  }
  const History history(evidence);
  const std::map<ProcessId, size_t> last = last_periods(history);
  std::map<int, LineSizes> sizes;
  std::map<int, Tracks> by_line;
  for (const Track& track : history.tracks()) {
    if (!counts(track)) continue;
    by_line[line_of[track.stack]].push_back(&track);
    if (const auto end = last.find(track.process); end != last.end())
      sizes[line_of[track.stack]].live += track.after(end->second).last;
  }
  for (const auto& [line, tracks] : by_line)
    sizes[line].peak = highest_sum(tracks, evidence.periods);
  for (const auto& [stack, bytes] : growth_by_stack(diagnosis))
    sizes[line_of[stack]].growing += bytes;
  return sizes;
}

}  // namespace memwhy
