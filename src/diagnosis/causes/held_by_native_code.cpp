#include <fmt/format.h>

#include "diagnosis/causes/rule.h"

namespace memwhy {
namespace {

constexpr size_t kManyObjects = 16;

// One such object may be a library's container. Many were handed to native code one by one.
std::optional<Explanation> explain(const Fault& fault) {
  if (!fault.is_rooted_in(Link::kOutside)) return std::nullopt;
  const Holder& holder = *fault.holder;
  if (!holder.root().label.empty() || holder.count_roots() < kManyObjects) return std::nullopt;
  if (is_callable(holder.root())) {
    return Explanation{"held", "kept by callbacks",
                       "Native code keeps more and more callbacks, and each keeps its object or "
                       "the variables that it closes over.",
                       "Register once, or unregister each when done: atexit.unregister() for "
                       "atexit.register()."};
  }
  if (holder.paths->search.outcome != SearchOutcome::kComplete) return std::nullopt;
  Explanation explanation{
      "native-leak", "in objects that native code never released",
      fmt::format("A complete search found no variable that leads to these blocks. They are "
                  "behind many {} objects that only native code refers to.",
                  short_type(holder.root())),
      "Look for a missing Py_DECREF in the extension that is given these objects, or upgrade it."};
  explanation.blames_holder = false;
  return explanation;
}

const Rule kRule(Rule::Rank::kLibrary, explain);

}  // namespace
}  // namespace memwhy
