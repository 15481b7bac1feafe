#include "analyze/warnings.h"

#include <algorithm>
#include <utility>

namespace memwhy {
namespace {

// Time for a search to name the holder, and for a buffer that is merely filling to level off.
constexpr Seconds kSettling = 2;
constexpr Seconds kSettlingIfUnknown = 10;
constexpr Seconds kUrgent = 20;

}  // namespace

std::vector<const Finding*> Warnings::due(const Diagnosis& diagnosis, Seconds now) {
  const DeviceUse* first = diagnosis.first_to_fill();
  const bool is_urgent = diagnosis.time_to_limit.value_or(kUrgent) < kUrgent ||
                         (first != nullptr && first->time_to_full < kUrgent);
  std::vector<const Finding*> due;
  std::vector<Seen> current;
  for (const Finding& finding : diagnosis.findings) {
    if (finding.per_second <= 0 && finding.explanation.cause == cause::kRetention) continue;
    Seen seen{identity_of(finding), now};
    for (const Seen& before : seen_) {
      if (!is_same(before.identity, seen.identity, Across::kTime)) continue;
      seen.first = std::min(seen.first, before.first);
      seen.warned |= before.warned;
    }
    const Seconds settling =
        finding.explanation.cause == cause::kUnknown ? kSettlingIfUnknown : kSettling;
    if (!seen.warned && (is_urgent || now - seen.first >= settling)) {
      seen.warned = true;
      due.push_back(&finding);
    }
    // A title's figure changes at every diagnosis, and would make this list grow for ever.
    seen.identity.figure.clear();
    current.push_back(std::move(seen));
  }
  for (const Seen& before : seen_) {
    if (before.warned && std::ranges::count(current, before.identity, &Seen::identity) == 0)
      current.push_back(before);
  }
  seen_ = std::move(current);
  return due;
}

Warning record_of(const Finding& finding, Seconds now) {
  return {now,
          finding.bytes,
          std::string(finding.explanation.cause.name()),
          finding.explanation.title,
          finding.holder,
          identity_of(finding).site.value_or(Frame{})};
}

}  // namespace memwhy
