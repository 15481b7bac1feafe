#include "diagnosis/causes/rule.h"

namespace memwhy {
namespace {

std::optional<Explanation> explain(const Fault& fault) {
  const auto is_traceback = [](const Step& step) { return step.type == "traceback"; };
  if (!fault.holder || fault.holder->share_through(is_traceback) < kMost) return std::nullopt;
  return Explanation{"held", "kept by tracebacks",
                     "A kept exception has its traceback, which has every local variable of the "
                     "frames that it came through.",
                     "Keep str(error) or traceback.format_exc() instead of the exception."};
}

const Rule kRule(Rule::Rank::kLibrary, explain);

}  // namespace
}  // namespace memwhy
