// Memory that only native code leads to, from one of its variables.
#include <fmt/format.h>

#include "analyze/causes/rule.h"

namespace memwhy {
namespace {

std::optional<Explanation> explain(const Leak& leak, Conditions& conditions) {
  if (!conditions.holds("a variable of native code holds it",
                        leak.is_rooted_in(Link::kVariable) || leak.is_rooted_in(Link::kStack)))
    return std::nullopt;
  const Hop& root = leak.holder->root();
  if (root.link == Link::kStack) {
    return Explanation{cause::kHeld, Variant("native-stack"), "kept by a native call",
                       "A native function that is still running leads to these blocks.",
                       "Give that call less to do at once, so that it returns sooner."};
  }
  return for_whoever_owns_it(
      leak,
      {cause::kCache, Variant("native-variable"), "kept by a library's variable",
       fmt::format(
           "No variable of the job's leads to these blocks. One of {} does, so they are kept, "
           "and not lost.",
           root.type),
       "Look for a call or a setting of that library that clears or bounds what it keeps. If there "
       "is none, upgrade it, or call it in a worker that is restarted now and then."});
}

const Rule kRule(730, "native-variable", explain);

}  // namespace
}  // namespace memwhy
