#include "diagnosis/causes/rule.h"

namespace memwhy {
namespace {

std::optional<Explanation> explain(const Fault& fault) {
  if (!fault.holder) return std::nullopt;
  // A holder's path ends at a tensor, though its hooks are in a dict further on.
  const bool is_tensor = mentions(fault.holder->object(), "torch.Tensor");
  if (!is_tensor && !fault.holder->object().length) return std::nullopt;
  const auto is_callable_item = [&](const Step& step) {
    return (is_tensor ? step.link == Link::kKey : step.parent == fault.holder->step) &&
           (step.type == "method" || step.type == "function" || is_a(step, "functools.partial"));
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
