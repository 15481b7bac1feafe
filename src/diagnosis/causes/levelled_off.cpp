#include <fmt/format.h>

#include "diagnosis/causes/rule.h"

namespace memwhy {
namespace {

std::optional<Explanation> explain(const Fault& fault) {
  if (!fault.suspect.has_stopped) return std::nullopt;
  const std::string until = duration_text(fault.suspect.growth.end);
  return Explanation{"levelled-off", fmt::format("that grew until {} and then stayed", until),
                     fmt::format("It grew by {} until {}, and no more after that.",
                                 rate_text(fault.per_second), until),
                     "Nothing to fix if it is a dataset or a bounded buffer. If it stopped only "
                     "because its loop ended, a longer loop will take more."};
}

const Rule kRule(Rule::Rank::kNature, explain);

}  // namespace
}  // namespace memwhy
