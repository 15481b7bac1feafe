// What a GPU's counters show besides growing lines.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analyze/checks/checks.h"
#include "analyze/frameworks/pytorch/gpu.h"

namespace memwhy {
namespace {

constexpr Bytes kLeastGrowth = 64 * kMiB;
constexpr Bytes kGapWorthANote = 256 * kMiB;
constexpr Bytes kMaterialGap = 512 * kMiB;

// One process on one device.
struct Use {
  ProcessId process;
  DeviceId device;
  std::vector<std::pair<Seconds, DeviceAccount>> readings;
};

std::vector<Use> uses_in(const Evidence& evidence) {
  std::map<std::pair<ProcessId, DeviceId>, Use> by_key;
  for (const Period& period : evidence.periods) {
    for (const DeviceAccount& account : period.devices) {
      by_key.try_emplace({account.process, account.device}, Use{account.process, account.device})
          .first->second.readings.emplace_back(period.end, account);
    }
  }
  std::vector<Use> uses;
  uses.reserve(by_key.size());
  for (auto& [key, use] : by_key) uses.push_back(std::move(use));
  return uses;
}

void add(Finding& finding, const Evidence& evidence, const Use& use, Bytes bytes) {
  const Process& process = evidence.processes[use.process];
  finding.bytes += bytes;
  finding.pids.insert(process.pid);
  finding.devices.insert(use.device);
  finding.members.push_back({evidence.run.host, process, use.device, bytes});
}

Bytes on_lines(const Findings& findings, int pid, DeviceId device) {
  Bytes bytes = 0;
  for (const Finding& finding : findings) {
    for (const Member& member : finding.members) {
      if (!finding.shares.empty() && member.process.pid == pid && member.device == device)
        bytes += member.bytes;
    }
  }
  return bytes;
}

void check_growth(const History& history, const std::vector<Use>& uses, Bytes DeviceAccount::*low,
                  Bytes DeviceAccount::*high, const Explanation& explanation, Findings& findings,
                  Dismissal& dismissal) {
  Finding finding{.explanation = explanation, .is_problem = true};
  for (const Use& use : uses) {
    Series series;
    for (const auto& [time, account] : use.readings)
      series.push_back({time, account.*low, account.*high});
    GrowthCriteria criteria = history.criteria_for(use.process);
    criteria.smallest = kLeastGrowth;
    Conditions conditions;
    const auto growth = find_lasting_growth(history, use.process, series, criteria, conditions);
    const int pid = history.evidence.processes[use.process].pid;
    if (!growth ||
        (high == &DeviceAccount::live &&
         !conditions.at_most("what growing lines account for", Unit::kBytes,
                             on_lines(findings, pid, use.device), growth->bytes / 3.0))) {
      dismissal.consider(pid, conditions);
      continue;
    }
    finding.reasons.detection = conditions;
    add(finding, history.evidence, use, growth->bytes);
    finding.per_second += growth->per_second;
  }
  if (finding.bytes > 0) findings.push_back(finding);
}

// A CUDA graph keeps the memory of its capture for its replays, though no tensor is in it.
Bytes kept_for_graphs(const History& history, const Use& use) {
  Bytes kept = 0;
  MarkReading before;
  auto reading = use.readings.begin();
  for (const Period& period : history.evidence.periods) {
    while (reading != use.readings.end() && reading->first < period.end) ++reading;
    for (const MarkReading& mark : period.marks) {
      if (mark.process != use.process || mark.name != protocol::kGraphCaptureMark) continue;
      if (mark.seconds != before.seconds && reading != use.readings.end())
        kept = std::max(kept, reading->second.reserved());
      before = mark;
    }
  }
  return kept;
}

// PyTorch tells its totals only when a tensor is made or freed, and not after empty_cache().
Seconds last_activity(const Use& use, std::optional<Seconds> teardown) {
  const auto last =
      std::find_if(use.readings.rbegin(), use.readings.rend(), [&](const auto& reading) {
        return reading.second.lowest_live != reading.second.live &&
               reading.first <= teardown.value_or(reading.first);
      });
  return (last != use.readings.rend() ? *last : use.readings.front()).first;
}

// Between two steps nearly all is cached, so the gap is what even the peaks did not need. The first
// half of the run is left out, as a peak there may have been the last of its kind.
void check_gap(const History& history, const std::vector<Use>& uses, Findings& findings,
               Dismissal& dismissal) {
  constexpr Seconds kShortestUse = 2.5;
  Finding finding;
  for (const Use& use : uses) {
    const Seconds first = use.readings.front().first;
    const Seconds last = last_activity(use, history.criteria_for(use.process).teardown);
    Bytes live = 0;
    Bytes reserved = 0;
    for (const auto& [time, account] : use.readings) {
      if (time < (first + last) / 2 || time > last) continue;
      live = std::max(live, account.live);
      reserved = std::max(reserved, account.reserved());
    }
    const Bytes gap = reserved - std::max(live, kept_for_graphs(history, use));
    Conditions conditions;
    if (!conditions.at_least("time on the device", Unit::kSeconds, last - first, kShortestUse) ||
        !conditions.at_least("reserved and never needed", Unit::kBytes, gap,
                             std::max(kGapWorthANote, reserved / 5))) {
      dismissal.consider(history.evidence.processes[use.process].pid, conditions);
      continue;
    }
    add(finding, history.evidence, use, gap);
    if (!finding.is_problem) {
      finding.reasons = {conditions};
      finding.is_problem = finding.reasons.severity.at_least("size", Unit::kBytes, gap,
                                                             std::max(kMaterialGap, reserved / 3));
    }
    finding.explanation.evidence = fmt::format(
        "PyTorch has reserved {}, and in the second half of the run its tensors never took more "
        "than {}.",
        size_text(reserved), size_text(live));
  }
  if (finding.bytes == 0) return;
  finding.explanation.cause = cause::kRetention;
  finding.explanation.variant = Variant("pytorch-allocator");
  finding.explanation.title = "freed but kept by PyTorch's allocator";
  finding.explanation.advice =
      "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, which lets blocks of different sizes "
      "share memory. After a phase that needs more than the rest, call torch.cuda.empty_cache().";
  findings.push_back(finding);
}

}  // namespace

void check_devices(const History& history, Findings& findings, Dismissals& dismissed) {
  const std::vector<Use> uses = uses_in(history.evidence);
  Dismissal tensors{"live tensors on a GPU"};
  Dismissal driver{"GPU memory that only the driver counts"};
  Dismissal gap{"GPU memory that PyTorch's allocator keeps"};
  check_growth(
      history, uses, &DeviceAccount::lowest_live, &DeviceAccount::live,
      {cause::kUnknown, Variant("device-tensors"), "in live tensors",
       "PyTorch's count of allocated bytes keeps growing, and no one line accounts for it.",
       "Let the job run for longer."},
      findings, tensors);
  check_growth(
      history, uses, &DeviceAccount::other, &DeviceAccount::other,
      {cause::kUnknown, Variant("device-driver"), "that only the driver counts",
       "The driver's count for the process keeps growing.",
       history.evidence.run.from_outside
           ? "Start the job with `memwhy run`, which sees PyTorch's tensors and their holders."
           : "It is outside PyTorch's allocator: look at other frameworks, NCCL groups, CUDA "
             "graphs and extensions that call cudaMalloc."},
      findings, driver);
  check_gap(history, uses, findings, gap);
  dismissed.insert(dismissed.end(), {tensors, driver, gap});
}

}  // namespace memwhy
