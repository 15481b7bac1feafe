#include "output/check.h"

#include <fmt/format.h>

#include "analyze/pace.h"
#include "output/sentences.h"
#include "output/text.h"

namespace memwhy {
namespace {

using Outcome = CheckResult::Outcome;

CheckResult on_growth(const Evidence& evidence, const Diagnosis& diagnosis,
                      std::optional<Rate> stated) {
  const bool is_per_step = stated && stated->is_per_step;
  const std::optional<Seconds> unit = is_per_step ? seconds_per_step(evidence) : 1;
  if (!unit) {
    return {Outcome::kCannotTell,
            "too few steps were counted. Call memwhy.step() in the loop, or give a rate such as "
            "10M/min."};
  }
  const auto text_of = [&](double per_second) {
    return is_per_step ? size_text(per_second * *unit) + " per step" : rate_text(per_second);
  };
  const std::optional<double> most = stated ? std::optional(stated->bytes / *unit) : std::nullopt;
  double rate = diagnosis.total_rate();
  std::string culprits;
  for (const Finding& finding : diagnosis.findings)
    culprits += "\n  " + printable(summary_of(finding));
  const bool ran_out = evidence.run.exit && evidence.run.exit->out_of_memory;
  // Against a stated rate, growth counts even while it is small. Nor does a job that ran out of
  // memory get the benefit of the doubt.
  for (const Finding& note : diagnosis.notes) {
    const bool is_undecided = note.explanation.cause == cause::kUndecided;
    if (!most || !(note.is_unbounded || (ran_out && is_undecided))) continue;
    rate += note.per_second;
    culprits += "\n  " + printable(summary_of(note));
  }
  const std::string bound = most ? ", and the bound is " + text_of(*most) : "";
  if (most ? rate > *most : rate > 0 || diagnosis.verdict == Verdict::kGrowing)
    return {Outcome::kBeyond,
            fmt::format("memory grows by {}{}.{}", text_of(rate), bound, culprits)};
  if (!most && ran_out) return {Outcome::kBeyond, "the job ran out of memory."};
  if (diagnosis.verdict == Verdict::kTooShort)
    return {Outcome::kCannotTell, "the run was too short to judge its growth."};
  for (const Finding& note : diagnosis.notes) {
    if (note.explanation.cause == cause::kUndecided && rate == 0)
      return {Outcome::kWithin, "no growth was shown, but this cannot be decided yet:\n  " +
                                    printable(summary_of(note))};
  }
  return {Outcome::kWithin, rate > 0 ? fmt::format("memory grows by {}{}.", text_of(rate), bound)
                                     : fmt::format("memory does not grow over {}.",
                                                   duration_text(evidence.duration()))};
}

CheckResult on_peak(const Evidence& evidence, const Diagnosis& diagnosis, Bytes most) {
  const Bytes peak = diagnosis.highest_on_host();
  if (diagnosis.peak.ran_out || (evidence.run.exit && evidence.run.exit->out_of_memory))
    return {Outcome::kBeyond, "the job ran out of memory, so it needs more than it reached."};
  if (peak <= most && diagnosis.ledger.total() == 0)
    return {Outcome::kCannotTell, "the job ended before the first reading."};
  return {peak > most ? Outcome::kBeyond : Outcome::kWithin,
          fmt::format("the peak is {}, and the bound is {}.", size_text(peak), size_text(most))};
}

}  // namespace

CheckResult check(const Evidence& evidence, const Diagnosis& diagnosis,
                  const Thresholds& thresholds) {
  CheckResult all{Outcome::kWithin};
  const auto add = [&all](const CheckResult& one) {
    constexpr std::array kWords = {"ok", "FAILED", "cannot tell"};
    all.text += fmt::format("{}: {}\n", kWords[static_cast<size_t>(one.outcome)], one.text);
    if (all.outcome != Outcome::kBeyond && one.outcome != Outcome::kWithin)
      all.outcome = one.outcome;
  };
  if (thresholds.growth || !thresholds.peak) add(on_growth(evidence, diagnosis, thresholds.growth));
  if (thresholds.peak) add(on_peak(evidence, diagnosis, *thresholds.peak));
  return all;
}

}  // namespace memwhy
