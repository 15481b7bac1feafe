#include "diagnosis/causes/rule.h"

namespace memwhy {
namespace {

std::optional<Explanation> explain(const Fault& fault) {
  if (!fault.holder) return std::nullopt;
  // A holder's path ends at a tensor, though its hooks are in a dict further on.
  const bool is_tensor = mentions(fault.holder->object(), "torch.Tensor");
  if (!is_tensor && !fault.holder->object().length) return std::nullopt;
  const auto is_callable_item = [&](const Step& step) {
    if (!is_callable(step) || !step.parent) return false;
    if (is_tensor) return step.link == Link::kKey;
    // A registry may wrap each in a record of its own.
    return step.parent == fault.holder->step ||
           fault.holder->paths->search.steps[*step.parent].parent == fault.holder->step;
  };
  if (fault.holder->share_through(is_callable_item) < kMost) return std::nullopt;
  return Explanation{
      "held", "kept by callbacks",
      "Callbacks keep being registered, and each keeps its object or the variables that it closes "
      "over.",
      "Register once, or unregister each when done: handle.remove() for a PyTorch hook."};
}

const Rule kRule(Rule::Rank::kLibrary, explain);

}  // namespace
}  // namespace memwhy
