#include "analyze/peak/search_policy.h"

#include <algorithm>
#include <utility>

#include "analyze/finding.h"
#include "analyze/frameworks/framework.h"
#include "analyze/sites.h"

namespace memwhy {
namespace {

// All these searches together may take this share of the run, and so much processor time to begin
// with. Only half of it may go on a peak that is still rising.
constexpr double kWorkShare = 0.002;
constexpr Seconds kFirstWork = 0.8;

// A search is due when so much of the peak has not been sought: one part in this many.
constexpr Bytes kPartsWhileRising = 3;
constexpr Bytes kPartsOnceLevel = 20;

bool can_be_searched(const Process& process) {
  const bool is_readable = process.runs_dotnet() ? (process.flags & protocol::kHasDotnetHook) != 0
                                                 : process.python_version != 0;
  return is_readable && !process.ended && !process.teardown;
}

}  // namespace

void PeakSearchPolicy::add(const Evidence& evidence, const Snapshot& snapshot, Wanted& wanted) {
  for (size_t id = is_import_.size(); id < evidence.stacks.size(); ++id) {
    const Frame& frame = evidence.frames[evidence.stacks[id].frame];
    const Runtime& runtime = runtime_of(frame);
    is_import_.push_back(runtime.is_import(frame) ||
                         (is_import_[evidence.stacks[id].caller] &&
                          (frame.language == Language::kNative || !runtime.is_users_code(frame))));
  }
  for (const BlockGroup& group : snapshot.groups) {
    if (is_import_[group.stack] || group.kind == BlockKind::kUnmappedFile) continue;
    wanted.stacks[group.stack] += group.bytes;
    wanted.total += group.bytes;
    if (group.kind == BlockKind::kUnsampledArena) wanted.small_objects += group.bytes;
  }
}

Bytes PeakSearchPolicy::beyond(const Wanted& wanted, const Wanted& sought) {
  Bytes sum = 0;
  for (const auto& [stack, bytes] : wanted.stacks) {
    const auto before = sought.stacks.find(stack);
    sum += std::max<Bytes>(0, bytes - (before != sought.stacks.end() ? before->second : 0));
  }
  return sum;
}

// A block that is still being filled has no holder yet, or only the call that fills it. So of the
// earlier searches, only what they found elsewhere counts.
PeakSearchPolicy::Wanted PeakSearchPolicy::known_once_level(const Evidence& evidence,
                                                            ProcessId process) {
  Wanted known = sought_once_level_[process];
  for (const Search& search : evidence.peak_searches) {
    if (search.process != process) continue;
    std::map<StackId, Bytes> found;
    for (const Target& target : search.targets) {
      if (target.hop && !is_with_its_maker(evidence, search, target))
        found[target.stack] += target.weight;
    }
    for (const auto& [stack, bytes] : found)
      known.stacks[stack] = std::max(known.stacks[stack], bytes);
  }
  return known;
}

SearchOrder PeakSearchPolicy::order_for(const Evidence& evidence, ProcessId process,
                                        const Wanted& wanted) {
  SearchOrder order{.process = process,
                    .is_for_peak = true,
                    .seeks_small_objects = wanted.small_objects >= kMaterial};
  for (const auto& [stack, bytes] : wanted.stacks) {
    order.stacks.insert(stack);
    Bytes& sought = sought_[process].stacks[stack];
    sought = std::max(sought, bytes);
  }
  order.methods = dotnet_methods_on(evidence, order.stacks);
  return order;
}

std::optional<SearchOrder> PeakSearchPolicy::next(const Evidence& evidence) {
  Seconds latest = 0;
  for (const Snapshot& peak : evidence.peaks) latest = std::max(latest, peak.time);
  const bool is_rising = std::exchange(latest_peak_, latest) != latest;
  is_settled_ &= !is_rising;
  Seconds spent = 0;
  for (const Search& search : evidence.peak_searches) spent += search.work;
  if (is_settled_ || spent * (is_rising ? 2 : 1) > kFirstWork + kWorkShare * evidence.duration())
    return std::nullopt;

  std::map<ProcessId, Wanted> by_process;
  Bytes total = 0;
  for (const Snapshot& peak : evidence.peaks) {
    if (can_be_searched(evidence.processes[peak.process]))
      add(evidence, peak, by_process[peak.process]);
  }
  std::pair<Bytes, ProcessId> most;
  for (const auto& [process, wanted] : by_process) {
    total = std::max(total, wanted.total);
    const Wanted known = is_rising ? sought_[process] : known_once_level(evidence, process);
    most = std::max(most, {beyond(wanted, known), process});
  }
  if (most.first >=
      std::max(kMaterial, total / (is_rising ? kPartsWhileRising : kPartsOnceLevel))) {
    if (!is_rising) sought_once_level_[most.second] = by_process[most.second];
    return order_for(evidence, most.second, by_process[most.second]);
  }
  is_settled_ = !is_rising;
  return std::nullopt;
}

std::optional<SearchOrder> PeakSearchPolicy::for_stopped(const Evidence& evidence,
                                                         ProcessId process) {
  if (!can_be_searched(evidence.processes[process])) return std::nullopt;
  Wanted wanted;
  const auto failure = evidence.failed_allocations.find(process);
  if (failure != evidence.failed_allocations.end() && !failure->second.went_on) {
    add(evidence, failure->second, wanted);
  } else {
    for (const Snapshot& peak : evidence.peaks) {
      if (peak.process == process && peak.device == kHost) add(evidence, peak, wanted);
    }
  }
  if (beyond(wanted, sought_while_stopped_[process]) <
      std::max(kMaterial, wanted.total / kPartsOnceLevel))
    return std::nullopt;
  SearchOrder order = order_for(evidence, process, sought_while_stopped_[process] = wanted);
  order.is_stopped = true;
  return order;
}

}  // namespace memwhy
