// Memory that only native code leads to, from one of its variables.
#include <fmt/format.h>

#include "analyze/causes/rule.h"

namespace memwhy {
namespace {

constexpr double kMostUnreached = 0.2;  // A library can disguise some of its pointers.
constexpr char kAdvice[] =
    "Look for a call or a setting of that library that clears or bounds what it keeps. If there "
    "is none, upgrade it, or call it in a worker that is restarted now and then.";

std::optional<Explanation> explain(const Leak& leak, Conditions& conditions) {
  if (!conditions.holds("a variable of native code holds it",
                        leak.holder && is_native_root(leak.holder->root())))
    return std::nullopt;
  const Hop& root = leak.holder->root();
  if (root.link == Link::kStack) {
    return Explanation{cause::kHeld, Variant("native-stack"), "kept by a native call",
                       "A native function that is still running leads to these blocks.",
                       "Give that call less to do at once, so that it returns sooner."};
  }
  // Lost blocks often point at each other, so one stale word can lead to many of them.
  if (!conditions.at_most("share that nothing reaches", Unit::kShare, leak.share_unreached,
                          kMostUnreached)) {
    return for_whoever_owns_it(
        leak,
        {cause::kUnknown, Variant("kept-or-lost"), "kept or lost by native code",
         fmt::format("A complete search found nothing that leads to {:.0f}% of these blocks. A "
                     "variable of {} leads to others, but perhaps only by a stale pointer.",
                     100 * leak.share_unreached, root.type),
         kAdvice});
  }
  return for_whoever_owns_it(
      leak,
      {cause::kCache, Variant("native-variable"), "kept by a library's variable",
       fmt::format(
           "No variable of the job's leads to these blocks. One of {} does, so they are kept, "
           "and not lost.",
           root.type),
       kAdvice});
}

const Rule kRule(730, "native-variable", explain);

}  // namespace
}  // namespace memwhy
