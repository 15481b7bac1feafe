// Forked workers that copy their parent's pages by writing to them.

#include <fmt/format.h>

#include <algorithm>

#include "diagnosis/checks/checks.h"
#include "evidence/thinning.h"

namespace memwhy {

void check_copy_on_write(const History& history, Findings& findings) {
  constexpr Bytes kWorthANote = 64 * kMiB;
  constexpr Bytes kUnavoidable = 8 * kMiB;  // Any Python worker copies that much as it warms up.
  Finding finding;
  for (const Moment& moment : history.evidence.moments) {
    finding.bytes = std::max(finding.bytes, ledger_of(moment)[Part::kCopyOnWrite]);
  }

  // Each epoch may have new workers, so only those alive together with the latest add up.
  std::vector<Growth> climbs;
  bool is_python = false;
  for (const ProcessId process : history.measured()) {
    const Process& facts = history.evidence.processes[process];
    if (!facts.forked) continue;
    finding.pids.insert(facts.pid);
    is_python |= facts.python_version != 0;
    const Series copies = history.series_of(
        process, [](const Account& account) { return account.ledger[Part::kCopyOnWrite]; });
    GrowthCriteria criteria = history.criteria_for(process);
    criteria.smallest = kUnavoidable;
    if (const auto growth = find_growth(copies, criteria)) climbs.push_back(*growth);
  }
  Bytes grew = 0;
  for (const Growth& climb : climbs) {
    if (climb.end < (climbs.back().begin + climbs.back().end) / 2) continue;
    grew += climb.bytes;
    finding.per_second += climb.per_second;
  }
  finding.is_problem = grew >= kMaterial && grew >= finding.bytes / 4;
  if (!finding.is_problem && finding.bytes < kWorthANote) return;

  finding.explanation = {
      "copy-on-write", "in pages that forked workers copied",
      fmt::format(
          "Forked workers wrote to pages that they shared with their parent{}.",
          is_python ? ". In Python, merely reading an object writes its reference count" : ""),
      is_python
          ? "Keep the dataset in NumPy arrays, tensors or Arrow tables rather than in lists, dicts "
            "and strings, or use fewer workers."
          : "Keep what the workers write apart from what they only read, or fork earlier."};
  findings.push_back(finding);
}

}  // namespace memwhy
