#include "analyze/causes/rule.h"
#include "analyze/frameworks/framework.h"

namespace memwhy {
namespace {

std::optional<Explanation> explain(const Leak& leak, Conditions& conditions) {
  if (!has_holder(leak, conditions)) return std::nullopt;
  const Hop& object = leak.holder->object();
  if (conditions.holds("the holder is a queue", any_framework(&Framework::is_queue, object))) {
    return Explanation{cause::kHeld, Variant("queue"), "waiting in a queue",
                       "Items are added faster than they are taken out.",
                       "Bound it: a queue with a maxsize makes the producer wait, and a deque with "
                       "a maxlen drops the oldest."};
  }
  if (!conditions.holds("the holder has a length", object.length.has_value())) {
    return Explanation{
        cause::kHeld, Variant("object"), "in an object that keeps growing",
        "The job can still reach this object, and it holds more and more.",
        "Reset it when its contents have been used, or write them to disk as you go."};
  }
  return Explanation{cause::kHeld, Variant("container"), "in a container that keeps growing",
                     "The job can still reach these items, and nothing removes them.",
                     "Clear it when its items have been used, as after each epoch. Or keep a "
                     "running summary, or only the latest few."};
}

const Rule kRule(800, "held", explain);

}  // namespace
}  // namespace memwhy
