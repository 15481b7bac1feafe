// Requests for the host's memory that failed, whether or not the job got over them.

#include <fmt/format.h>

#include "analyze/checks/checks.h"
#include "analyze/peak/ending.h"

namespace memwhy {

void check_refusals(const History& history, Findings& findings, Dismissals& /*dismissed*/) {
  const Evidence& evidence = history.evidence;
  for (const auto& [process, failure] : evidence.failed_allocations) {
    if (failure.device != kHost) continue;
    const bool is_fatal = &failure == fatal_refusal(evidence, evidence.run.exit);
    Finding finding{.bytes = failure.requested};
    finding.reasons.detection.holds("a request was refused", true);
    locate(finding, history, {process, failure.stack});
    finding.explanation = {
        cause::kRefused, Variant(), is_fatal ? "was refused" : "was refused, and the job went on",
        fmt::format("After {}, a request for {} failed, with {} live in its process.",
                    duration_text(failure.time), size_text(failure.requested),
                    size_text(failure.total())),
        "Check the size of what this line makes. If that should fit, look at `ulimit -v` and at "
        "vm.overcommit_memory."};
    findings.push_back(finding);
  }
}

}  // namespace memwhy
