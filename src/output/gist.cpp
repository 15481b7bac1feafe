#include "output/gist.h"

#include <fmt/format.h>

#include <algorithm>

#include "analyze/checks/checks.h"
#include "output/peaks.h"

namespace memwhy {
namespace {

constexpr size_t kLongestOpening = 180;

std::string origin_of(const Finding& finding, bool is_only) {
  const char* subject = is_only ? "It" : "The first finding";
  const char* held = finding.is_shown() ? "is held by" : "is likely held by";
  if (!finding.site) return fmt::format("{} {} {}.", subject, held, finding.holder.value_or(""));
  const std::string place = place_text(*finding.site);
  if (!finding.holder) return fmt::format("{} comes from {}.", subject, place);
  return fmt::format("{} comes from {}, and {} {}.", subject, place, held, *finding.holder);
}

std::string what_to_do(std::string_view advice) {
  return fmt::format("What to do: {}", opening_of(advice));
}

std::string_view without_findings(const Evidence& evidence, const Diagnosis& diagnosis) {
  if (diagnosis.verdict == Verdict::kTooShort)
    return evidence.run.from_outside ? "Watch it for longer." : "Run it for longer.";
  if (diagnosis.has_note(cause::kUndecided))
    return "Some growth cannot be judged yet. See the notes, and let it run for longer.";
  if (diagnosis.had_grown())
    return "Memory grew and then stopped. If you did not expect that, see the notes.";
  if (std::ranges::any_of(diagnosis.notes, [](const Finding& note) { return note.per_second > 0; }))
    return "Some memory grows, but is no problem so far. If the job runs for long, see the notes.";
  return peaks_to_show(diagnosis).empty()
             ? "No leak was seen, so there is nothing to fix."
             : "No leak was seen. If the job needs too much memory, lower its peak as shown below.";
}

}  // namespace

std::string_view opening_of(std::string_view advice) {
  size_t length = 0;
  bool is_in_code = false;
  for (size_t at = 0; at < advice.size(); ++at) {
    is_in_code ^= advice[at] == '`';
    const std::string_view rest = advice.substr(at);
    if (rest.size() > 1 && (is_in_code || !rest.starts_with(". "))) continue;
    if (length > 0 && at >= kLongestOpening) break;
    length = at + 1;
    if (rest.starts_with(". Or ")) break;
  }
  return advice.substr(0, length);
}

std::vector<std::string> gist_of(const Evidence& evidence, const Diagnosis& diagnosis) {
  const std::vector<Finding>& findings = diagnosis.findings;
  const Peak& peak = diagnosis.peak;
  if (peak.ran_out && diagnosis.verdict != Verdict::kGrowing && !peak.remedies.empty() &&
      peak.remedies.front().kind != Remedy::kRetention)
    return {what_to_do(peak.remedies.front().text)};
  if (findings.empty()) return {std::string(without_findings(evidence, diagnosis))};

  const Finding& first = findings.front();
  std::vector<std::string> lines;
  if (first.explanation.cause != cause::kRetention && (first.site || first.holder))
    lines.push_back(origin_of(first, findings.size() == 1));
  lines.push_back(what_to_do(first.explanation.advice));
  // Retention is listed after any leak, even where it is most of the trouble.
  const Finding& largest = *std::ranges::max_element(findings, {}, &Finding::bytes);
  if (largest.bytes > first.bytes && largest.explanation.cause == cause::kRetention) {
    lines.push_back(fmt::format("The allocator keeps more than that, {}: see finding {}.",
                                size_text(largest.bytes), &largest - findings.data() + 1));
  }
  return lines;
}

}  // namespace memwhy
