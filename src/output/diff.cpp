#include "output/diff.h"

#include <fmt/format.h>

#include <algorithm>

#include "analyze/identity.h"
#include "output/peak_diff.h"
#include "output/peaks.h"
#include "output/sentences.h"
#include "output/text.h"

namespace memwhy {
namespace {

const Finding* counterpart(const Finding& finding, const Diagnosis& diagnosis) {
  for (const Finding& other : diagnosis.findings) {
    if (is_same(finding, other, Across::kRuns)) return &other;
  }
  for (const Finding& note : diagnosis.notes) {
    const bool grew =
        note.is_unbounded || (note.explanation.cause == cause::kUndecided && note.per_second > 0);
    if (grew && is_same(finding, note, Across::kRuns)) return &note;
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

Bytes highest_on_a_gpu(const Diagnosis& diagnosis) {
  Bytes highest = 0;
  for (const DeviceUse& use : diagnosis.devices) highest = std::max(highest, use.peak.bytes);
  return highest;
}

std::string table(const DiagnosedRun& before, const DiagnosedRun& after) {
  const auto both = [&](std::string_view label, const auto& cell) {
    return row(label, cell(before), cell(after));
  };
  return row("", "before", "after") +
         both("verdict", [](const DiagnosedRun& run) { return name_of(run.diagnosis.verdict); }) +
         (before.diagnosis.peak.ran_out || after.diagnosis.peak.ran_out
              ? both("ran out",
                     [](const DiagnosedRun& run) {
                       return run.diagnosis.peak.ran_out ? "yes" : "no";
                     })
              : "") +
         both("growth",
              [](const DiagnosedRun& run) {
                return run.diagnosis.total_rate() > 0 ? rate_text(run.diagnosis.total_rate())
                                                      : "none";
              }) +
         both("peak",
              [](const DiagnosedRun& run) { return size_text(run.diagnosis.highest_on_host()); }) +
         (before.diagnosis.devices.empty() && after.diagnosis.devices.empty()
              ? ""
              : both("on a GPU",
                     [](const DiagnosedRun& run) {
                       return size_text(highest_on_a_gpu(run.diagnosis));
                     })) +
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

bool is_retention(const Finding& finding) { return finding.explanation.cause == cause::kRetention; }

std::string entry(std::string_view trend, const Finding& finding) {
  return fmt::format("{:<10}{}\n", trend, wrap(printable(summary_of(finding)), 10, 100));
}

struct Changes {
  bool remains = false;
  bool improved = false;
  bool has_new = false;
  bool has_larger = false;
  std::string entries;

  [[nodiscard]] bool is_noise() const { return !improved && !has_new && !has_larger; }
  [[nodiscard]] bool is_empty() const { return !remains && !improved && !has_new; }
};

Changes compare_leaks(const Diagnosis& before, const Diagnosis& after, bool is_in_doubt) {
  Changes changes;
  for (const Finding& finding : before.findings) {
    if (is_retention(finding)) continue;
    const Finding* now = counterpart(finding, after);
    const std::string_view trend = trend_of(finding, now);
    changes.remains |= now != nullptr;
    changes.has_larger |= trend == "larger";
    changes.improved |= trend == "gone" || trend == "smaller";
    changes.entries +=
        entry(now == nullptr && is_in_doubt ? "not seen" : trend, now != nullptr ? *now : finding);
  }
  for (const Finding& finding : after.findings) {
    const auto is_it = [&](const Finding& old) { return is_same(old, finding, Across::kRuns); };
    if (is_retention(finding) || std::ranges::any_of(before.findings, is_it)) continue;
    // It was a note at the same rate, and has only crossed the size that makes a finding.
    const Finding* old = counterpart(finding, before);
    const bool is_same_as_before = old != nullptr && trend_of(*old, &finding) != "larger";
    (is_same_as_before ? changes.remains : changes.has_new) = true;
    changes.entries += entry(is_same_as_before ? "same" : "new", finding);
  }
  return changes;
}

// Null if it is too small even for a note.
const Finding* retention_in(const Diagnosis& diagnosis, bool on_device) {
  for (const Findings* findings : {&diagnosis.findings, &diagnosis.notes}) {
    for (const Finding& finding : *findings) {
      if (is_retention(finding) && finding.devices.empty() != on_device) return &finding;
    }
  }
  return nullptr;
}

// Retention differs from run to run of one job, by a third or so. So it goes by its sizes, and not
// by whether each run made it a finding.
void compare_retention(const Diagnosis& first, const Diagnosis& second, bool on_device,
                       bool is_in_doubt, Changes& changes) {
  constexpr Bytes kNoise = 48 * kMiB;
  const Finding* before = retention_in(first, on_device);
  const Finding* after = retention_in(second, on_device);
  const auto is_problem = [](const Finding* one) { return one != nullptr && one->is_problem; };
  if (!is_problem(before) && !is_problem(after)) return;
  const auto size_of = [on_device](const Finding* one, const Diagnosis& diagnosis) {
    if (one != nullptr) return one->bytes;
    return on_device ? 0 : std::min(diagnosis.ledger[Part::kRetained], 2 * kMaterial);
  };
  const Bytes was = size_of(before, first);
  const Bytes is = size_of(after, second);
  if (is_problem(after) && is > 2 * was && is - was > kNoise) {
    changes.has_new = true;
    changes.entries += entry(is_problem(before) ? "larger" : "new", *after);
  } else if (is_problem(before) && was > 2 * is && was - is > kNoise) {
    changes.improved = true;
    changes.remains |= is_problem(after);
    changes.entries += is_problem(after) ? entry("smaller", *after)
                                         : entry(is_in_doubt ? "not seen" : "gone", *before);
  } else {
    changes.remains |= is_problem(before) && is_problem(after);
    changes.entries += entry("same", after != nullptr ? *after : *before);
  }
}

std::string verdict_of(const Changes& changes, const std::string& doubt) {
  if (changes.has_new)
    return changes.improved ? "NOT FIXED: another problem took its place" : "WORSE";
  if (changes.remains) return changes.improved ? "PARTLY FIXED" : "NOT FIXED";
  if (!doubt.empty()) return "CANNOT TELL: " + doubt;
  if (changes.improved) return "FIXED";
  return changes.entries.empty() ? "neither run has a finding" : "neither run leaks";
}

// Empty if neither ran out.
std::string verdict_on_running_out(const DiagnosedRun& before, const DiagnosedRun& after) {
  const Peak& was = before.diagnosis.peak;
  const Peak& is = after.diagnosis.peak;
  if (is.ran_out) {
    return (was.ran_out ? "NOT FIXED: the second run also ran out of memory"
                        : "WORSE: the second run ran out of memory") +
           where_it_ran_out(is, true);
  }
  if (!was.ran_out) return "";
  if (after.evidence.run.exit.value_or(Exit{}).code != 0)
    return "CANNOT TELL: the first run ran out of memory, and the second did not finish";
  const Bytes files = after.diagnosis.ledger[Part::kFiles];
  const Bytes needed = was.device == kHost ? after.diagnosis.highest_on_host() - files
                                           : highest_on_a_gpu(after.diagnosis);
  return was.capacity > 0 && needed > was.capacity
             ? fmt::format(
                   "NOT FIXED: the second run took more than the {} that the first ran out of",
                   size_text(was.capacity))
             : "FIXED: the first run ran out of memory, and the second did not";
}

}  // namespace

std::string diff_report(const DiagnosedRun& before, const DiagnosedRun& after) {
  const std::string doubt = doubt_about(before, after);
  const Changes leaks = compare_leaks(before.diagnosis, after.diagnosis, !doubt.empty());
  Changes retention;
  for (const bool on_device : {false, true})
    compare_retention(before.diagnosis, after.diagnosis, on_device, !doubt.empty(), retention);
  // Retention comes and goes with a leak, so it gives the verdict only where there is none.
  const Changes& deciding = leaks.is_empty() ? retention : leaks;
  const std::string entries = leaks.entries + retention.entries;
  const std::string peaks = compare_peaks(before.diagnosis, after.diagnosis);
  // A leak says more than its last consequence.
  const std::string ran_out = leaks.is_empty() ? verdict_on_running_out(before, after) : "";
  const bool is_unchanged = ran_out.empty() && peaks.empty() && leaks.is_noise() &&
                            retention.is_noise() && (doubt.empty() || deciding.remains);
  return fmt::format("memwhy: {}.{}\n\n{}{}{}{}",
                     ran_out.empty() ? verdict_of(deciding, doubt) : printable(ran_out),
                     is_unchanged ? " There is no change beyond the noise between runs." : "",
                     table(before, after), entries.empty() ? "" : "\n", entries, peaks);
}

}  // namespace memwhy
