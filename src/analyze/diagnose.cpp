#include "analyze/diagnose.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "analyze/checks/checks.h"
#include "analyze/frameworks/framework.h"
#include "analyze/members.h"
#include "analyze/peak/explain.h"
#include "analyze/warnings.h"

namespace memwhy {
namespace {

constexpr Seconds kShortestActivity = 2.5;

std::optional<std::string> blindness_of(const Process& process) {
  if ((process.flags & protocol::kOtherLibc) != 0)
    return "it runs on musl, or on a glibc older than 2.28, so only /proc was read";
  if ((process.flags & protocol::kSanitized) != 0)
    return "it was built with a sanitizer, which needs malloc to itself, so only /proc was read";
  if ((process.flags & protocol::kLockAbandoned) != 0) {
    return "a thread stopped for good inside the probe, so the probe switched itself off, and only "
           "/proc was read after that";
  }
  if ((process.flags & protocol::kRecorderGone) != 0)
    return "memwhy's recorder died before it ended, so the rest of its run was not seen";
  if (!process.probed) {
    return "the probe could not enter it (static, setuid, or a cleared environment), so only /proc "
           "was read";
  }
  if ((process.flags & protocol::kMallocBypassesProbe) != 0)
    return "it has a malloc of its own, which the probe cannot see";
  if ((process.flags & protocol::kNewBypassesProbe) != 0)
    return "its operator new bypasses malloc, so the probe cannot see C++ objects";
  for (const Framework* framework : frameworks()) {
    if (auto reason = framework->blind_spot(process)) return reason;
  }
  if ((process.flags & protocol::kStackTableFull) != 0)
    return "it has too many distinct stacks, so the later ones are cut short";
  if ((process.flags & protocol::kEmulatedKernel) != 0) {
    return "it runs under gVisor, which does not tell which pages are touched or shared, so sizes "
           "are coarser, holders take longer to find, and pages that workers copy are not seen";
  }
  return std::nullopt;
}

// A pid is one process to the reader, however often it exec'ed.
void count_processes(const History& history, Diagnosis& diagnosis) {
  std::map<int, std::optional<BlindSpot>> pids;
  for (ProcessId id = 0; const Process& process : history.evidence.processes) {
    const bool is_measured = std::ranges::binary_search(history.measured(), id++);
    if (!is_measured && (process.flags & protocol::kProbeIsOff) == 0) continue;
    std::optional<BlindSpot>& spot = pids[process.pid];
    if (const auto reason = blindness_of(process)) spot = {process.pid, process.name, *reason};
  }
  diagnosis.processes = static_cast<int>(pids.size());
  for (const auto& [pid, spot] : pids) {
    if (spot) diagnosis.blind_spots.push_back(*spot);
  }
}

Verdict verdict_of(const History& history, const Findings& problems, Conditions& conditions) {
  const auto retained = std::ranges::count(problems, cause::kRetention, [](const Finding& finding) {
    return finding.explanation.cause;
  });
  if (conditions.at_least("growing: findings other than retention", Unit::kCount,
                          std::ssize(problems) - retained, 1))
    return Verdict::kGrowing;
  if (conditions.at_least("retained: findings of retention", Unit::kCount, retained, 1))
    return Verdict::kRetained;
  return conditions.at_least("steady: activity, without imports and teardown", Unit::kSeconds,
                             history.activity(), kShortestActivity)
             ? Verdict::kSteady
             : Verdict::kTooShort;
}

void check_frameworks(const History& history, Findings& findings, Dismissals& dismissed) {
  for (const Framework* framework : frameworks()) framework->check(history, findings, dismissed);
}

std::optional<Seconds> time_to_limit(const Evidence& evidence, const Diagnosis& diagnosis) {
  const Ledger& ledger = diagnosis.ledger;
  const Bytes used = ledger.without_files() - ledger[Part::kHeapCache];
  if (diagnosis.per_second <= 0 || evidence.run.memory_limit == 0) return std::nullopt;
  return static_cast<double>(std::max<Bytes>(0, evidence.run.room() - used)) / diagnosis.per_second;
}

Diagnosis findings_of(const History& history) {
  const Evidence& evidence = history.evidence;
  Findings all;
  Dismissals dismissed;
  // The order matters: a check leaves out what the findings before it cover.
  for (const auto check : {check_growing_lines, check_growing_holders, check_retention,
                           check_copy_on_write, check_handles, check_frameworks, check_remainder,
                           check_late_climb, check_file_pages, check_peak, check_refusals}) {
    check(history, all, dismissed);
  }
  // A check that had nothing to look at compared nothing.
  std::erase_if(dismissed, [](const Dismissal& one) { return one.conditions.all().empty(); });
  std::ranges::stable_sort(all, std::greater(), &Finding::bytes);

  Diagnosis diagnosis{.activity = history.activity(),
                      .ledger = history.highest_ledger(),
                      .dismissed = std::move(dismissed)};
  for (Finding& finding : all) {
    if (finding.is_problem)
      (finding.devices.empty() ? diagnosis.per_second : diagnosis.device_per_second) +=
          finding.per_second;
    (finding.is_problem ? diagnosis.findings : diagnosis.notes).push_back(std::move(finding));
  }
  rank(diagnosis.findings);
  diagnosis.warnings = account_for_warnings(history, diagnosis);
  diagnosis.verdict = verdict_of(history, diagnosis.findings, diagnosis.verdict_conditions);
  diagnosis.time_to_limit = time_to_limit(evidence, diagnosis);
  count_processes(history, diagnosis);
  add_members(evidence, diagnosis);
  return diagnosis;
}

// No malloc lowers a peak of live memory, and a lower one leaves less for malloc to keep.
void put_peak_before_malloc(Diagnosis& diagnosis) {
  const Peak& peak = diagnosis.peak;
  if (peak.device != kHost || peak.remedies.empty()) return;
  const Remedy& remedy = peak.remedies.front();
  if (remedy.kind == Remedy::kNone || remedy.kind == Remedy::kGrowth ||
      remedy.kind == Remedy::kRetention)
    return;
  for (Finding& finding : diagnosis.findings) {
    if (!finding.is_sized_by_peak) continue;
    finding.explanation.advice =
        fmt::format("The job's own peak made the heap this large, so lower that first. {} {}",
                    remedy.text, finding.explanation.advice);
  }
}

}  // namespace

Diagnosis diagnose_growth(const Evidence& evidence) { return findings_of(History(evidence)); }

Diagnosis diagnose(const Evidence& evidence) {
  const History history(evidence);
  Diagnosis diagnosis = findings_of(history);
  add_peaks(history, diagnosis);
  put_peak_before_malloc(diagnosis);
  return diagnosis;
}

}  // namespace memwhy
