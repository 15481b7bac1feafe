// Growth that ended before the job did, or that may yet end.
#include <fmt/format.h>

#include "analyze/causes/rule.h"

namespace memwhy {
namespace {

Explanation explain_while_it_grew(Leak leak) {
  leak.suspect.growth.trend = Trend::kGrows;
  leak.suspect.growth.may_be_loading = false;
  Reasons ignored;
  return explain_leak(leak, ignored);
}

// Nobody wants memory for a cause that is waste, so even a note names that.
Explanation with_waste(const Leak& leak, Explanation explanation) {
  const Explanation earlier = explain_while_it_grew(leak);
  explanation.blames_holder = earlier.blames_holder;
  if (earlier.cause.is_waste() || earlier.cause == cause::kRetention) {
    explanation.variant = earlier.variant;
    explanation.title += ", " + earlier.title;
    explanation.evidence += ' ' + earlier.evidence;
    explanation.advice = earlier.advice;
    explanation.blames_package = earlier.blames_package;
  }
  return explanation;
}

Explanation stopped(const Leak& leak, Cause cause, std::string_view ending) {
  const std::string until = duration_text(leak.suspect.growth.end);
  return with_waste(
      leak,
      {.cause = cause,
       .title = fmt::format("that grew until {} and {}", until, ending),
       .evidence = fmt::format("It grew by {} until {}, and no more after that.",
                               rate_text(leak.per_second), until),
       .advice =
           "Nothing to fix if it is a dataset or a bounded buffer. If it stopped only because "
           "its loop ended, a longer loop will take more.",
       .figure = until});
}

std::optional<Explanation> levelled_off(const Leak& leak, Conditions& conditions) {
  if (!conditions.holds("it stopped growing and stayed",
                        leak.suspect.growth.trend == Trend::kLevelledOff))
    return std::nullopt;
  return stopped(leak, cause::kLevelledOff, "then stayed");
}

std::optional<Explanation> released(const Leak& leak, Conditions& conditions) {
  if (!conditions.holds("it stopped growing and was freed",
                        leak.suspect.growth.trend == Trend::kReleased))
    return std::nullopt;
  return stopped(leak, cause::kReleased, "was then freed");
}

std::optional<Explanation> undecided(const Leak& leak, Conditions& conditions) {
  const Growth& growth = leak.suspect.growth;
  if (!conditions.holds("it slows down, or has not lasted long enough to tell",
                        growth.trend == Trend::kSlowing || growth.trend == Trend::kUndecided))
    return std::nullopt;
  constexpr char kAdvice[] = "Let the job run for longer.";
  if (growth.trend == Trend::kSlowing) {
    return with_waste(
        leak,
        {cause::kUndecided, Variant("slowing"), "that grows ever more slowly",
         "A cache does this as it fills. Whether it will stop cannot be decided yet.", kAdvice});
  }
  return with_waste(
      leak, {cause::kUndecided, Variant("brief"), "that may or may not go on growing",
             fmt::format("It grew for only {}, as results do while they are gathered. Whether it "
                         "leaks cannot be decided yet.",
                         duration_text(growth.end - growth.begin)),
             kAdvice});
}

// Predictions pile up in any evaluation, and after the last one the job ends before it drops them.
std::optional<Explanation> last_evaluation(const Leak& leak, Conditions& conditions) {
  constexpr Seconds kLongest = 60;
  const Growth& growth = leak.suspect.growth;
  const std::optional<Exit>& exit = leak.evidence->run.exit;
  if (!conditions.holds("it came after the training steps",
                        growth.may_be_loading && leak.suspect.steps_ended >= 2) ||
      !conditions.holds("it was the lesser part of a run that fitted",
                        growth.share_of_life < 0.5 && growth.end - growth.begin < kLongest &&
                            !(exit && exit->out_of_memory)))
    return std::nullopt;
  const Cause cause = explain_while_it_grew(leak).cause;
  if (!conditions.holds("it may be results", cause == cause::kHeld || cause == cause::kUnknown))
    return std::nullopt;
  return Explanation{
      cause::kUndecided, Variant("evaluation"), "that built up after the last training step",
      "An evaluation gathers its results like this. Whether they would stay through the "
      "next one cannot be decided yet.",
      "Nothing to fix if that much fits. Otherwise keep a running summary."};
}

const Rule kLastEvaluationRule(150, "last-evaluation", last_evaluation);
const Rule kUndecidedRule(130, "undecided", undecided);
const Rule kLevelledOffRule(100, "levelled-off", levelled_off);
const Rule kReleasedRule(120, "released", released);

}  // namespace
}  // namespace memwhy
