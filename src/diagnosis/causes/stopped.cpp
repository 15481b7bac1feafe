#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "diagnosis/causes/rule.h"

namespace memwhy {
namespace {

// A container may be a dataset, but nobody wants memory for one of these reasons.
constexpr std::array<std::string_view, 4> kWaste = {"autograd-graph", "awaiting-gc", "open-figures",
                                                    "view-pins-base"};

Explanation explain_while_it_grew(Fault fault) {
  fault.suspect.fate = Suspect::Fate::kGrows;
  return Rule::explain(fault);
}

std::optional<Explanation> explain(const Fault& fault) {
  if (!fault.suspect.has_stopped()) return std::nullopt;
  const bool is_freed = fault.suspect.fate == Suspect::Fate::kReleased;
  const std::string until = duration_text(fault.suspect.growth.end);
  Explanation explanation{
      is_freed ? kReleased : kLevelledOff,
      fmt::format("that grew until {} and {}", until, is_freed ? "was then freed" : "then stayed"),
      fmt::format("It grew by {} until {}, and no more after that.", rate_text(fault.per_second),
                  until),
      "Nothing to fix if it is a dataset or a bounded buffer. If it stopped only because its loop "
      "ended, a longer loop will take more."};
  const Explanation earlier = explain_while_it_grew(fault);
  explanation.blames_holder = earlier.blames_holder;
  if (std::ranges::count(kWaste, earlier.cause) > 0) {
    explanation.title += ", " + earlier.title;
    explanation.evidence += ' ' + earlier.evidence;
    explanation.advice = earlier.advice;
  }
  return explanation;
}

const Rule kRule(Rule::Rank::kNature, explain);

}  // namespace
}  // namespace memwhy
