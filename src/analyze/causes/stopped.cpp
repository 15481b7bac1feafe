// Growth that ended before the job did.
#include <fmt/format.h>

#include "analyze/causes/rule.h"

namespace memwhy {
namespace {

Explanation explain_while_it_grew(Leak leak) {
  leak.suspect.trend = Suspect::Trend::kGrows;
  std::vector<RuleResult> ignored;
  return explain_leak(leak, ignored);
}

Explanation stopped(const Leak& leak, Cause cause, std::string_view ending) {
  const std::string until = duration_text(leak.suspect.growth.end);
  const Explanation earlier = explain_while_it_grew(leak);
  Explanation explanation{
      .cause = cause,
      .title = fmt::format("that grew until {} and {}", until, ending),
      .evidence = fmt::format("It grew by {} until {}, and no more after that.",
                              rate_text(leak.per_second), until),
      .advice =
          "Nothing to fix if it is a dataset or a bounded buffer. If it stopped only because "
          "its loop ended, a longer loop will take more.",
      .blames_holder = earlier.blames_holder,
      .figure = until};
  if (earlier.cause.is_waste()) {
    explanation.variant = earlier.variant;
    explanation.title += ", " + earlier.title;
    explanation.evidence += ' ' + earlier.evidence;
    explanation.advice = earlier.advice;
  }
  return explanation;
}

std::optional<Explanation> levelled_off(const Leak& leak, Conditions& conditions) {
  if (!conditions.holds("it stopped growing and stayed",
                        leak.suspect.trend == Suspect::Trend::kLevelledOff))
    return std::nullopt;
  return stopped(leak, cause::kLevelledOff, "then stayed");
}

std::optional<Explanation> released(const Leak& leak, Conditions& conditions) {
  if (!conditions.holds("it stopped growing and was freed",
                        leak.suspect.trend == Suspect::Trend::kReleased))
    return std::nullopt;
  return stopped(leak, cause::kReleased, "was then freed");
}

const Rule kLevelledOffRule(100, "levelled-off", levelled_off);
const Rule kReleasedRule(120, "released", released);

}  // namespace
}  // namespace memwhy
