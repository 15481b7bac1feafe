#include "analyze/causes/rule.h"
#include "analyze/frameworks/framework.h"
#include "analyze/sites.h"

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
  if (conditions.holds("the holder has a length", object.length.has_value())) {
    return for_whoever_owns_it(
        leak, {cause::kHeld, Variant("container"), "in a container that keeps growing",
               "The job can still reach these items, and nothing removes them.",
               "Clear it when its items have been used, as after each epoch. Or keep a "
               "running summary, or only the latest few."});
  }
  return for_whoever_owns_it(
      leak, {cause::kHeld, Variant("object"), "in an object that keeps growing",
             "The job can still reach this object, and it holds more and more.",
             "Reset it when its contents have been used, or write them to disk as you go."});
}

// Native code shows no keys, but its functions' names tell a cache from other contents.
std::optional<Explanation> in_native_cache(const Leak& leak, Conditions& conditions) {
  const auto fills_cache = [](const Frame& frame) {
    return frame.language == Language::kNative && !only_allocates(frame) &&
           (frame.function.find("cache") != std::string::npos ||
            frame.function.find("Cache") != std::string::npos);
  };
  if (!has_holder(leak, conditions) ||
      !conditions.holds("the holder has no length", !leak.holder->object().length) ||
      !conditions.at_least("share allocated under a cache's functions", Unit::kShare,
                           leak.share_under(fills_cache), kMost))
    return std::nullopt;
  return for_whoever_owns_it(
      leak, {cause::kCache, Variant("native-cache"), "in an object's native cache",
             "The job can still reach this object, and a cache's functions keep adding to it.",
             "Bound that cache, or make the object anew now and then."});
}

std::optional<Explanation> in_many_globals(const Leak& leak, Conditions& conditions) {
  if (!conditions.holds("many globals of one package hold it", leak.holder && leak.holder->is_many))
    return std::nullopt;
  return for_whoever_owns_it(
      leak, {cause::kCache, Variant("package-globals"), "in a package's own caches",
             "No variable of the job's leads to these blocks, and many of one package's do."});
}

const Rule kManyGlobalsRule(490, "package-globals", in_many_globals);
const Rule kNativeCacheRule(740, "native-cache", in_native_cache);
const Rule kRule(800, "held", explain);

}  // namespace
}  // namespace memwhy
