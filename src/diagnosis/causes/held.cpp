#include "diagnosis/causes/rule.h"

namespace memwhy {
namespace {

std::optional<Explanation> explain(const Fault& fault) {
  if (!fault.holder) return std::nullopt;
  const Step& object = fault.holder->object();
  if (mentions(object, "Queue") || is_a(object, "collections.deque")) {
    return Explanation{"held", "waiting in a queue",
                       "Items are added faster than they are taken out.",
                       "Bound it: a queue with a maxsize makes the producer wait, and a deque with "
                       "a maxlen drops the oldest."};
  }
  if (!object.length) {
    return Explanation{
        "held", "in an object that keeps growing",
        "The job can still reach this object, and it holds more and more.",
        "Reset it when its contents have been used, or write them to disk as you go."};
  }
  return Explanation{"held", "in a container that keeps growing",
                     "The job can still reach these items, and nothing removes them.",
                     "Clear it when its items have been used, as after each epoch. Or keep a "
                     "running summary, or only the latest few."};
}

const Rule kRule(Rule::Rank::kGeneral, explain);

}  // namespace
}  // namespace memwhy
