// Files that the job mapped. They raise RSS, and are harmless.

#include "analyze/checks/checks.h"

namespace memwhy {

void check_file_pages(const History& history, Findings& findings, Dismissals& dismissed) {
  Tracks mapped;
  for (const Track& track : history.tracks()) {
    if (track.kind == BlockKind::kFileMapping) mapped.push_back(&track);
  }
  Finding finding;
  for (size_t period = 0; period < history.evidence.periods.size() && !mapped.empty(); ++period) {
    Bytes resident = 0;
    const Track* largest = mapped.front();
    for (const Track* track : mapped) {
      resident += track->high_in(period);
      if (track->high_in(period) > largest->high_in(period)) largest = track;
    }
    // Several processes may map the same pages, which the ledger counts once.
    Bytes in_ledger = 0;
    for (const Account& account : history.evidence.periods[period].accounts)
      in_ledger += account.ledger[Part::kFiles];
    if (std::min(resident, in_ledger) <= finding.bytes) continue;
    finding = {.bytes = std::min(resident, in_ledger)};
    locate(finding, history, *largest);
  }
  if (!finding.reasons.detection.at_least("most that was resident", Unit::kBytes, finding.bytes,
                                          2 * kMaterial)) {
    dismissed.push_back({"files that the job mapped", finding.reasons.detection});
    return;
  }
  finding.explanation = {
      cause::kFilePages, Variant(), "in mapped files",
      "These pages count towards RSS, but the kernel drops them when memory is short.",
      "Nothing to fix."};
  findings.push_back(finding);
}

}  // namespace memwhy
