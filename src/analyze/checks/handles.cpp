// Threads, child processes, descriptors and a framework's handles that pile up.

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "analyze/checks/checks.h"
#include "analyze/frameworks/framework.h"

namespace memwhy {
namespace {

constexpr Cause kThreads("threads");
constexpr Cause kDescriptors("descriptors");
constexpr Cause kProcesses("processes");

constexpr int kFewestHandles = 12;

std::optional<Growth> count_growth(const Series& counts, GrowthCriteria criteria,
                                   Conditions& conditions) {
  criteria.unit = Unit::kCount;
  criteria.smallest = kFewestHandles;
  criteria.urgent.reset();
  return find_growth(counts, criteria, &conditions);
}

// `memory` is what the handles cost.
Finding describe(const Growth& count, const Series& memory, std::string_view what,
                 const Conditions& conditions) {
  Bytes first = 0;
  Bytes most = 0;
  for (const Window& window : memory) {
    if (window.end < count.begin) first = window.high;
    if (window.end <= count.end) most = std::max(most, window.high);
  }
  Finding finding{.bytes = std::max<Bytes>(0, most - first), .reasons = {conditions}};
  finding.per_second = static_cast<double>(finding.bytes) / (count.end - count.begin);
  finding.is_problem = finding.reasons.severity.at_least("memory that they take", Unit::kBytes,
                                                         finding.bytes, kMaterial);
  finding.explanation.figure = count_text(count.bytes);
  finding.explanation.title = fmt::format("in {} more {}", finding.explanation.figure, what);
  finding.explanation.evidence = fmt::format("The number of {} keeps rising, by one every {}.",
                                             what, duration_text(1 / count.per_second));
  return finding;
}

std::vector<Handles> kinds_of_handles() {
  std::vector<Handles> kinds{
      {.noun = "threads",
       .cause = kThreads,
       .advice =
           "Make one pool and reuse it, or shut each down (a with block does) so that its threads "
           "end.",
       .count = [](const Account& account) { return Bytes{account.threads}; },
       .cost = Part::kStacks}};
  for (const Framework* framework : frameworks()) {
    if (const auto handles = framework->handles()) kinds.push_back(*handles);
  }
  kinds.push_back({.noun = "open descriptors",
                   .cause = kDescriptors,
                   .advice = "Close each file, socket or pipe after use. A kept tensor from a "
                             "loader worker holds one "
                             "too. At `ulimit -n` the job fails with \"Too many open files\".",
                   .count = [](const Account& account) { return Bytes{account.descriptors}; }});
  return kinds;
}

std::optional<Finding> check_process(const History& history, ProcessId process,
                                     const Handles& handles, const Findings& findings,
                                     Dismissal& dismissal) {
  const int pid = history.evidence.processes[process].pid;
  const Series counts = history.series_of(process, handles.count);
  if (std::ranges::none_of(counts, &Window::high)) return std::nullopt;
  const auto is_growing_line = [pid](const Finding& other) {
    return other.is_unbounded && other.pids.contains(pid);
  };
  Conditions conditions;
  const auto growth = count_growth(counts, history.criteria_for(process), conditions);
  if (!growth || (handles.yields_to_lines &&
                  !conditions.holds("no line of the process grows",
                                    std::ranges::none_of(findings, is_growing_line)))) {
    dismissal.consider(pid, conditions);
    return std::nullopt;
  }
  const auto cost = [&](const Account& account) { return account.ledger[*handles.cost]; };
  Finding finding = describe(*growth, handles.cost ? history.series_of(process, cost) : Series(),
                             handles.noun, conditions);
  finding.explanation.cause = handles.cause;
  finding.explanation.advice = handles.advice;
  finding.pids = {pid};
  return finding;
}

void check_children(const History& history, Findings& findings, Dismissals& dismissed) {
  Series counts;
  Series memory;
  std::set<int> pids;
  for (const Period& period : history.evidence.periods) {
    Bytes bytes = 0;
    for (const Account& account : period.accounts) {
      const auto parent = history.evidence.processes[account.process].parent;
      if (!parent) continue;
      bytes += account.ledger.total();
      pids.insert(history.evidence.processes[*parent].pid);
    }
    const auto count = static_cast<Bytes>(period.accounts.size());
    counts.push_back({period.end, count, count});
    memory.push_back({period.end, bytes, bytes});
  }
  Conditions conditions;
  const auto growth =
      count_growth(counts, {.ended = history.evidence.run.exit.has_value()}, conditions);
  if (!growth) {
    dismissed.push_back({"child processes", conditions});
    return;
  }
  Finding finding = describe(*growth, memory, "child processes", conditions);
  finding.explanation.cause = kProcesses;
  finding.explanation.advice =
      "Make one pool or loader and reuse it, or close and join each before starting the next.";
  finding.pids = pids;
  // Each new child copies some pages as it starts, and those are counted here.
  std::erase_if(findings, [](const Finding& other) {
    return other.explanation.cause == cause::kCopyOnWrite && !other.is_problem;
  });
  findings.push_back(finding);
}

}  // namespace

void check_handles(const History& history, Findings& findings, Dismissals& dismissed) {
  const std::vector<Handles> kinds = kinds_of_handles();
  std::vector<Dismissal> closest(kinds.size());
  for (const ProcessId process : history.measured()) {
    if (history.is_passing(process)) continue;
    for (size_t at = 0; at < kinds.size(); ++at) {
      closest[at].subject = kinds[at].noun;
      if (auto finding = check_process(history, process, kinds[at], findings, closest[at]))
        findings.push_back(std::move(*finding));
    }
  }
  std::ranges::copy(closest, std::back_inserter(dismissed));
  check_children(history, findings, dismissed);
}

}  // namespace memwhy
