// Growth that ended before the job did.
#include <fmt/format.h>

#include "analyze/causes/rule.h"

namespace memwhy {
namespace {

Explanation explain_while_it_grew(Fault fault) {
  fault.suspect.fate = Suspect::Fate::kGrows;
  std::vector<RuleResult> ignored;
  return explain_fault(fault, ignored);
}

Explanation stopped(const Fault& fault, Cause cause, std::string_view ending) {
  const std::string until = duration_text(fault.suspect.growth.end);
  const Explanation earlier = explain_while_it_grew(fault);
  Explanation explanation{
      .cause = cause,
      .title = fmt::format("that grew until {} and {}", until, ending),
      .evidence = fmt::format("It grew by {} until {}, and no more after that.",
                              rate_text(fault.per_second), until),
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

std::optional<Explanation> levelled_off(const Fault& fault, Conditions& conditions) {
  if (!conditions.holds("it stopped growing and stayed",
                        fault.suspect.fate == Suspect::Fate::kLevelledOff))
    return std::nullopt;
  return stopped(fault, cause::kLevelledOff, "then stayed");
}

std::optional<Explanation> released(const Fault& fault, Conditions& conditions) {
  if (!conditions.holds("it stopped growing and was freed",
                        fault.suspect.fate == Suspect::Fate::kReleased))
    return std::nullopt;
  return stopped(fault, cause::kReleased, "was then freed");
}

const Rule kLevelledOffRule(100, "levelled-off", levelled_off);
const Rule kReleasedRule(120, "released", released);

}  // namespace
}  // namespace memwhy
