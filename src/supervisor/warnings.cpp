#include "supervisor/warnings.h"

#include <fmt/format.h>

#include <algorithm>

namespace memwhy {
namespace {

// Time for a search to name the holder, and for a buffer that is merely filling to level off.
constexpr Seconds kSettling = 2;
constexpr Seconds kSettlingIfUnknown = 10;
constexpr Seconds kUrgent = 20;

std::vector<std::string> names_of(const Finding& finding) {
  const std::string& cause = finding.explanation.cause;
  if (!finding.site || cause == kRetention) return {cause};
  std::vector names{
      fmt::format("{}:{}:{}", finding.site->file, finding.site->line, finding.site->function)};
  if (finding.holder) names.push_back("held by " + *finding.holder);
  return names;
}

}  // namespace

std::vector<const Finding*> Warnings::due(const Diagnosis& diagnosis, Seconds now) {
  const DeviceUse* first = diagnosis.first_to_fill();
  const bool is_urgent = diagnosis.time_to_limit.value_or(kUrgent) < kUrgent ||
                         (first != nullptr && first->time_to_full < kUrgent);
  std::vector<const Finding*> due;
  std::map<std::string, Seen> current;
  for (const Finding& finding : diagnosis.findings) {
    if (finding.per_second <= 0 && finding.explanation.cause == kRetention) continue;
    Seen seen{now};
    for (const std::string& name : names_of(finding)) {
      const Seen before = seen_.try_emplace(name, Seen{now}).first->second;
      seen = {std::min(seen.first, before.first), seen.warned || before.warned};
    }
    const Seconds settling =
        finding.explanation.cause == "unknown" ? kSettlingIfUnknown : kSettling;
    if (!seen.warned && (is_urgent || now - seen.first >= settling)) {
      seen.warned = true;
      due.push_back(&finding);
    }
    for (const std::string& name : names_of(finding)) current[name] = seen;
  }
  for (const auto& [name, seen] : seen_) {
    if (seen.warned) current[name] = seen;
  }
  seen_ = std::move(current);
  return due;
}

}  // namespace memwhy
