#include "output/diff.h"

#include <fmt/format.h>

#include <algorithm>

#include "analyze/identity.h"
#include "output/sentences.h"
#include "output/text.h"

namespace memwhy {
namespace {

const Finding* counterpart(const Finding& finding, const Diagnosis& diagnosis) {
  for (const Finding& other : diagnosis.findings) {
    if (is_same(finding, other, Across::kRuns)) return &other;
  }
  for (const Finding& note : diagnosis.notes) {
    if (note.is_unbounded && is_same(finding, note, Across::kRuns)) return &note;
  }
  return nullptr;
}

std::string_view trend_of(const Finding& before, const Finding* after) {
  if (after == nullptr) return "gone";
  const double share = before.per_second > 0 ? after->per_second / before.per_second
                                             : static_cast<double>(after->bytes + 1) /
                                                   static_cast<double>(before.bytes + 1);
  return share < 0.7 ? "smaller" : share > 1.4 ? "larger" : "same";
}

std::string row(std::string_view label, std::string_view before, std::string_view after) {
  return fmt::format("{:<10}{:<14}{}\n", label, before, after);
}

std::string table(const DiagnosedRun& before, const DiagnosedRun& after) {
  const auto both = [&](std::string_view label, const auto& cell) {
    return row(label, cell(before), cell(after));
  };
  return row("", "before", "after") +
         both("verdict", [](const DiagnosedRun& run) { return name_of(run.diagnosis.verdict); }) +
         both("growth",
              [](const DiagnosedRun& run) {
                return run.diagnosis.total_rate() > 0 ? rate_text(run.diagnosis.total_rate())
                                                      : "none";
              }) +
         both("peak",
              [](const DiagnosedRun& run) { return size_text(run.diagnosis.ledger.total()); }) +
         both("length",
              [](const DiagnosedRun& run) { return duration_text(run.evidence.duration()); });
}

std::string doubt_about(const DiagnosedRun& before, const DiagnosedRun& after) {
  const std::optional<Exit>& exit = after.evidence.run.exit;
  if (after.diagnosis.verdict == Verdict::kTooShort) return "the second run was too short to judge";
  if (exit && exit->out_of_memory) return "the second run ran out of memory";
  if (exit && exit->code.value_or(0) != 0) return "the second run failed";
  for (const Finding& finding : before.diagnosis.findings) {
    if (finding.began > after.evidence.duration())
      return "the second run ended before the growth had begun in the first";
  }
  return "";
}

}  // namespace

std::string diff_report(const DiagnosedRun& before, const DiagnosedRun& after) {
  const std::string doubt = doubt_about(before, after);
  std::string entries;
  const auto list = [&entries](std::string_view trend, const Finding& finding) {
    entries += fmt::format("{:<10}{}\n", trend, wrap(printable(summary_of(finding)), 10, 100));
  };
  bool remains = false;
  bool improved = false;
  for (const Finding& finding : before.diagnosis.findings) {
    const Finding* now = counterpart(finding, after.diagnosis);
    const std::string_view trend = trend_of(finding, now);
    remains |= now != nullptr;
    improved |= trend == "gone" || trend == "smaller";
    list(now == nullptr && !doubt.empty() ? "not seen" : trend, now != nullptr ? *now : finding);
  }
  bool has_new = false;
  for (const Finding& finding : after.diagnosis.findings) {
    const auto is_it = [&](const Finding& old) { return is_same(old, finding, Across::kRuns); };
    if (std::ranges::any_of(before.diagnosis.findings, is_it)) continue;
    has_new = true;
    list("new", finding);
  }
  const std::string verdict =
      has_new          ? (improved ? "NOT FIXED: another problem took its place" : "WORSE")
      : remains        ? (improved ? "PARTLY FIXED" : "NOT FIXED")
      : !doubt.empty() ? "CANNOT TELL: " + doubt
      : improved       ? "FIXED"
                       : "neither run has a finding";
  return fmt::format("memwhy: {}.\n\n{}{}{}", verdict, table(before, after),
                     entries.empty() ? "" : "\n", entries);
}

}  // namespace memwhy
