#include <fmt/format.h>

#include "analyze/causes/rule.h"

namespace memwhy {
namespace {

constexpr Cause kPreallocated("preallocated");

std::optional<Explanation> explain(const Leak& leak, Conditions& conditions) {
  if (!conditions.holds("old blocks are being written for the first time",
                        leak.suspect.fills_up_to.has_value()))
    return std::nullopt;
  return Explanation{
      kPreallocated, Variant(), "in a buffer that is filling",
      fmt::format("It was allocated at once, and its pages count as they are first written. It "
                  "stops at {}.",
                  size_text(*leak.suspect.fills_up_to)),
      "Nothing to fix if that much fits. Otherwise allocate less, or map a file instead."};
}

const Rule kRule(110, "preallocated", explain);

}  // namespace
}  // namespace memwhy
