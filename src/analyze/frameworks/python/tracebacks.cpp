#include "analyze/causes/rule.h"

namespace memwhy {
namespace {

std::optional<Explanation> explain(const Fault& fault, Conditions& conditions) {
  const auto is_traceback = [](const Step& step) { return step.type == "traceback"; };
  if (!is_mostly_through(fault, conditions, "share behind tracebacks", is_traceback))
    return std::nullopt;
  return Explanation{cause::kHeld, Variant("tracebacks"), "kept by tracebacks",
                     "A kept exception has its traceback, which has every local variable of the "
                     "frames that it came through.",
                     "Keep str(error) or traceback.format_exc() instead of the exception."};
}

const Rule kRule(500, "tracebacks", explain);

}  // namespace
}  // namespace memwhy
