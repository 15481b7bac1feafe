// Forked workers that copy their parent's pages by writing to them.

#include <algorithm>

#include "analyze/checks/checks.h"
#include "analyze/frameworks/framework.h"
#include "model/thinning.h"

namespace memwhy {

void check_copy_on_write(const History& history, Findings& findings, Dismissals& dismissed) {
  constexpr Bytes kWorthANote = 64 * kMiB;
  constexpr Bytes kUnavoidable = 8 * kMiB;  // Any Python worker copies that much as it warms up.
  Finding finding;
  for (const Period& period : history.evidence.periods) {
    finding.bytes = std::max(finding.bytes, ledger_of(period)[Part::kCopyOnWrite]);
  }

  // Each epoch may have new workers, so only those alive together with the latest add up.
  std::vector<Growth> climbs;
  std::optional<Remark> remark;
  for (const ProcessId process : history.measured()) {
    const Process& facts = history.evidence.processes[process];
    if (!facts.forked) continue;
    finding.pids.insert(facts.pid);
    for (const Runtime* runtime : runtimes()) {
      if (!remark && runtime->runs_in(facts)) remark = runtime->on_copy_on_write();
    }
    const Series copies = history.series_of(
        process, [](const Account& account) { return account.ledger[Part::kCopyOnWrite]; });
    GrowthCriteria criteria = history.criteria_for(process);
    criteria.smallest = kUnavoidable;
    Conditions conditions;
    if (const auto growth = find_growth(copies, criteria, &conditions)) {
      climbs.push_back(*growth);
      finding.reasons.detection = conditions;
    }
  }
  Bytes grew = 0;
  for (const Growth& climb : climbs) {
    if (climb.end < (climbs.back().begin + climbs.back().end) / 2) continue;
    grew += climb.bytes;
    finding.per_second += climb.per_second;
  }
  if (finding.pids.empty()) return;
  Conditions& severity = finding.reasons.severity;
  finding.is_problem = severity.at_least("growth in the workers", Unit::kBytes, grew,
                                         std::max(kMaterial, finding.bytes / 4));
  if (!finding.is_problem && !severity.at_least("most that was copied, for a note", Unit::kBytes,
                                                finding.bytes, kWorthANote)) {
    dismissed.push_back({"pages that forked workers copied", severity});
    return;
  }

  finding.explanation = {
      cause::kCopyOnWrite, Variant(), "in pages that forked workers copied",
      "Forked workers wrote to pages that they shared with their parent.",
      "Keep what the workers write apart from what they only read, or fork earlier."};
  if (remark) {
    finding.explanation.evidence += ' ' + remark->evidence;
    finding.explanation.advice = remark->advice;
  }
  findings.push_back(finding);
}

}  // namespace memwhy
