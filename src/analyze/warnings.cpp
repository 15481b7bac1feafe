#include "analyze/warnings.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace memwhy {
namespace {

// Time for a search to name the holder, and for a buffer that is merely filling to level off.
constexpr Seconds kSettling = 2;
constexpr Seconds kSettlingIfUnknown = 10;
// Loading data looks like a leak for as long as it takes, and any heap climbs while it warms up.
constexpr Seconds kSettlingIfUsual = 60;
constexpr Seconds kUrgent = 20;

bool is_usual_at_first(const Finding& finding) {
  const Cause cause = finding.explanation.cause;
  return cause == cause::kRetention ||
         (finding.may_be_loading && !cause.is_waste() && cause != cause::kNativeLeak);
}

// `left` is the time until memory runs out, if it does.
Seconds settling_of(const Finding& finding, std::optional<Seconds> left) {
  if (left.value_or(kUrgent) < kUrgent) return 0;
  if (is_usual_at_first(finding) && left.value_or(kSettlingIfUsual) >= kSettlingIfUsual)
    return kSettlingIfUsual;
  return finding.explanation.cause == cause::kUnknown ? kSettlingIfUnknown : kSettling;
}

bool is_line_of(const Warning& warning, const Frame& frame) {
  return frame.file == warning.site.file && frame.line == warning.site.line &&
         frame.function == warning.site.function;
}

bool is_about(const Warning& warning, const Finding& finding) {
  const Identity identity = identity_of(finding);
  if (warning.holder && warning.holder == identity.holder) return true;
  if (identity.site) return is_line_of(warning, *identity.site);
  return warning.site == Frame{} && warning.cause == identity.cause.name();
}

// For a warning of which the report has nothing else to say.
std::string fate_of(const Warning& warning, const History& history) {
  const size_t then = history.period_at(warning.time);
  std::vector<Bytes> levels(history.evidence.periods.size());
  for (const Track& track : history.tracks()) {
    const uint32_t site = history.sites.site(track.stack);
    if (site == Sites::kNone || !is_line_of(warning, history.evidence.frames[site])) continue;
    const Seconds teardown = history.evidence.processes[track.process].teardown.value_or(1e12);
    const size_t last =
        history.period_at(teardown) -
        (teardown < history.evidence.duration() && history.period_at(teardown) > 0 ? 1 : 0);
    for (size_t at = then; at < levels.size(); ++at)
      levels[at] += track.after(std::min(at, last)).last;
  }
  const auto freed = std::ranges::find_if(std::span(levels).subspan(then), [&](Bytes level) {
    return level < levels[then] - warning.bytes / 2;
  });
  if (freed == std::span(levels).end()) return "Its growth is no longer shown.";
  return fmt::format(
      "That memory was freed after {}.",
      duration_text(history.evidence.periods[freed - std::span(levels).begin()].end));
}

}  // namespace

std::vector<const Finding*> Warnings::due(const Diagnosis& diagnosis, Seconds now) {
  std::optional<Seconds> left = diagnosis.time_to_limit;
  if (const DeviceUse* first = diagnosis.first_to_fill();
      first != nullptr && (!left || first->time_to_full < left))
    left = first->time_to_full;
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
    if (!seen.warned && now - seen.first >= settling_of(finding, left)) {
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

std::vector<WarningOutcome> account_for_warnings(const History& history,
                                                 const Diagnosis& diagnosis) {
  std::vector<WarningOutcome> outcomes;
  if (history.evidence.periods.empty()) return outcomes;
  for (const Warning& warning : history.evidence.warnings) {
    const auto is_it = [&](const Finding& finding) {
      return finding.explanation.cause != cause::kPeak && is_about(warning, finding);
    };
    WarningOutcome& outcome = outcomes.emplace_back(WarningOutcome{warning});
    outcome.holds = std::ranges::any_of(diagnosis.findings, is_it);
    if (outcome.holds) continue;
    const auto note = std::ranges::find_if(diagnosis.notes, is_it);
    outcome.text = note == diagnosis.notes.end()
                       ? fate_of(warning, history)
                       : fmt::format("It is only a note now: {} {}.", size_text(note->bytes),
                                     note->explanation.title);
  }
  return outcomes;
}

}  // namespace memwhy
