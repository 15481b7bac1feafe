// Lines whose live memory keeps growing.

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "diagnosis/checks/checks.h"
#include "diagnosis/suspects.h"

namespace memwhy {
namespace {

Explanation explain(const Suspect& suspect) {
  if (suspect.fills_up_to) {
    return {"preallocated", "in a buffer that is filling",
            fmt::format("It was allocated at once, and stops at {}.", size_text(*suspect.fills_up_to)),
            "Nothing to fix, if that much fits."};
  }
  if (suspect.largest().kind == BlockKind::kSharedMapping) {
    return {"shared-memory", "in shared memory", "Segments mapped on this line stay mapped.",
            "Keep a copy of what you need from each, and let the segment go."};
  }
  return {"unknown", "in live blocks", "Blocks from this line are born all through the run, and stay.",
          "Look for what keeps this line's results."};
}

}  // namespace

void check_growing_lines(const History& history, Findings& findings) {
  std::vector<Suspect> suspects = find_suspects(history);
  std::ranges::stable_sort(suspects, std::greater(), [](const Suspect& suspect) { return suspect.growth.bytes; });
  std::map<uint32_t, Finding> by_site;
  for (const Suspect& suspect : suspects) {
    if (history.is_passing(suspect.process)) continue;
    const auto [entry, added] = by_site.try_emplace(history.sites.site(suspect.largest().stack));
    Finding& finding = entry->second;
    if (added) {
      finding = {.explanation = explain(suspect), .steps = suspect.growth.steps};
      locate(finding, history, suspect.largest());
    }
    finding.bytes += suspect.growth.bytes;
    finding.per_second += suspect.growth.per_second;
    finding.pids.insert(history.evidence.processes[suspect.process].pid);
    finding.is_problem = finding.bytes >= kMaterial && !suspect.fills_up_to;
  }
  for (const auto& [site, finding] : by_site) findings.push_back(finding);
}

}  // namespace memwhy
