#include "analyze/causes/rule.h"
#include "analyze/frameworks/python/python.h"

namespace memwhy {
namespace {

std::optional<Explanation> explain(const Leak& leak, Conditions& conditions) {
  const auto is_traceback = [](const Hop& hop) { return hop.type == "traceback"; };
  if (!is_mostly_through(leak, conditions, "share behind tracebacks", is_traceback) ||
      is_many_objects_of_native_code(leak, conditions))
    return std::nullopt;
  return Explanation{cause::kHeld, Variant("tracebacks"), "kept by tracebacks",
                     "A kept exception has its traceback, which has every local variable of the "
                     "frames that it came through.",
                     "Keep str(error) or traceback.format_exc() instead of the exception."};
}

const Rule kRule(500, "tracebacks", explain);

}  // namespace
}  // namespace memwhy
