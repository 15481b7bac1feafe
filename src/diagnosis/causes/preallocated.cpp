#include <fmt/format.h>

#include "diagnosis/causes/rule.h"

namespace memwhy {
namespace {

std::optional<Explanation> explain(const Fault& fault) {
  if (!fault.suspect.fills_up_to) return std::nullopt;
  return Explanation{
      "preallocated", "in a buffer that is filling",
      fmt::format("It was allocated at once, and its pages count as they are first written. It "
                  "stops at {}.",
                  size_text(*fault.suspect.fills_up_to)),
      "Nothing to fix if that much fits. Otherwise allocate less, or map a file instead."};
}

const Rule kRule(Rule::Rank::kNature, explain);

}  // namespace
}  // namespace memwhy
