// Threads, child processes, descriptors and TorchSharp's tensors that pile up.

#include <fmt/format.h>

#include <algorithm>

#include "diagnosis/checks/checks.h"

namespace memwhy {
namespace {

constexpr int kFewestHandles = 12;

std::optional<Growth> count_growth(const Series& counts, GrowthCriteria criteria) {
  criteria.smallest = kFewestHandles;
  criteria.urgent.reset();
  return find_growth(counts, criteria);
}

// `memory` is what the handles cost.
Finding describe(const Growth& count, const Series& memory, std::string_view what) {
  Bytes first = 0;
  Bytes most = 0;
  for (const Window& window : memory) {
    if (window.end < count.begin) first = window.high;
    if (window.end <= count.end) most = std::max(most, window.high);
  }
  Finding finding{.bytes = std::max<Bytes>(0, most - first)};
  finding.per_second = static_cast<double>(finding.bytes) / (count.end - count.begin);
  finding.is_problem = finding.bytes >= kMaterial;
  finding.explanation.title = fmt::format("in {} more {}", count_text(count.bytes), what);
  finding.explanation.evidence = fmt::format("The number of {} keeps rising, by one every {}.",
                                             what, duration_text(1 / count.per_second));
  return finding;
}

void check_process(const History& history, ProcessId process, Findings& findings) {
  const int pid = history.evidence.processes[process].pid;
  const bool has_finding = std::ranges::any_of(findings, [pid](const Finding& other) {
    return other.is_unbounded && other.pids.contains(pid);
  });
  const GrowthCriteria criteria = history.criteria_for(process);
  const auto add = [&](Finding finding, const char* cause, const char* advice) {
    finding.explanation.cause = cause;
    finding.explanation.advice = advice;
    finding.pids = {pid};
    findings.push_back(finding);
  };
  if (const auto threads = count_growth(history.series_of(process, &Account::threads), criteria)) {
    const Series stacks = history.series_of(
        process, [](const Account& account) { return account.ledger[Part::kStacks]; });
    add(describe(*threads, stacks, "threads"), "threads",
        "Make one pool and reuse it, or shut each down (a with block does) so that its threads "
        "end.");
  }
  const Series tensors = history.series_of(
      process, [](const Account& account) { return account.tensors.value_or(0); });
  if (const auto more = count_growth(tensors, criteria); more && !has_finding) {
    add(describe(*more, {}, "live TorchSharp tensors"), "undisposed",
        "Begin the loop's body with `using var scope = torch.NewDisposeScope();`, or Dispose() "
        "each tensor.");
  }
  if (const auto open = count_growth(history.series_of(process, &Account::descriptors), criteria)) {
    add(describe(*open, {}, "open descriptors"), "descriptors",
        "Close each file, socket or pipe after use. A kept tensor from a loader worker holds one "
        "too. At `ulimit -n` the job fails with \"Too many open files\".");
  }
}

void check_children(const History& history, Findings& findings) {
  Series counts;
  Series memory;
  std::set<int> pids;
  for (const Moment& moment : history.evidence.moments) {
    Bytes bytes = 0;
    for (const Account& account : moment.accounts) {
      const auto parent = history.evidence.processes[account.process].parent;
      if (!parent) continue;
      bytes += account.ledger.total();
      pids.insert(history.evidence.processes[*parent].pid);
    }
    const auto count = static_cast<Bytes>(moment.accounts.size());
    counts.push_back({moment.end, count, count});
    memory.push_back({moment.end, bytes, bytes});
  }
  const auto growth = count_growth(counts, {.ended = history.evidence.run.exit.has_value()});
  if (!growth) return;
  Finding finding = describe(*growth, memory, "child processes");
  finding.explanation.cause = "processes";
  finding.explanation.advice =
      "Make one pool or loader and reuse it, or close and join each before starting the next.";
  finding.pids = pids;
  // Each new child copies some pages as it starts, and those are counted here.
  std::erase_if(findings, [](const Finding& other) {
    return other.explanation.cause == "copy-on-write" && !other.is_problem;
  });
  findings.push_back(finding);
}

}  // namespace

void check_handles(const History& history, Findings& findings) {
  for (const ProcessId process : history.measured()) {
    if (!history.is_passing(process)) check_process(history, process, findings);
  }
  check_children(history, findings);
}

}  // namespace memwhy
