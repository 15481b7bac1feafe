// Growth that must end at a known size.
#include <fmt/format.h>

#include "analyze/causes/rule.h"

namespace memwhy {
namespace {

constexpr Cause kBounded("bounded");

std::optional<Explanation> explain(const Leak& leak, Conditions& conditions) {
  if (!conditions.holds("old blocks are being written for the first time",
                        leak.suspect.fills_up_to.has_value()))
    return std::nullopt;
  return Explanation{
      cause::kPreallocated, Variant(), "in a buffer that is filling",
      fmt::format("It was allocated at once, and its pages count as they are first written. It "
                  "stops at {}.",
                  size_text(*leak.suspect.fills_up_to)),
      leak.fits()
          ? "Nothing to fix if that much fits. Otherwise allocate less, or map a file instead."
          : fmt::format("This one buffer of {} does not fit. Check its shape, compute it in "
                        "pieces, or map a file instead.",
                        size_text(*leak.suspect.fills_up_to))};
}

// One that would not fit is explained as any other container.
std::optional<Explanation> explain_bounded(const Leak& leak, Conditions& conditions) {
  if (!conditions.holds("its holder has a capacity", leak.size_when_full.has_value()) ||
      !conditions.holds("it fits when it is full", leak.fits()))
    return std::nullopt;
  return Explanation{
      kBounded, Variant(), "in a bounded container that is filling",
      fmt::format("It takes at most {} items, so it stops at about {}.",
                  count_text(leak.holder->capacity().value_or(0)), size_text(*leak.size_when_full)),
      "Nothing to fix if that much fits. Otherwise lower its maxlen or maxsize."};
}

const Rule kRule(110, "preallocated", explain);
const Rule kBoundedRule(125, "bounded", explain_bounded);

}  // namespace
}  // namespace memwhy
