#include "diagnosis/causes/rule.h"

namespace memwhy {
namespace {

std::optional<Explanation> explain(const Fault& fault) {
  if (!fault.holder || fault.holder->share_through(is_gradient_tape) < kMost) return std::nullopt;
  return Explanation{"autograd-graph", "on a GradientTape",
                     "A tape keeps the tensors of the operations that it has recorded.",
                     "Open a new tape inside each step, and do not keep it afterwards."};
}

const Rule kRule(Rule::Rank::kContents, explain);

}  // namespace
}  // namespace memwhy
