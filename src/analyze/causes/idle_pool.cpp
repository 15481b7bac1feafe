// Memory that a library's own allocator has been given back, and keeps.
#include "analyze/causes/rule.h"

namespace memwhy {
namespace {

std::optional<Explanation> explain(const Leak& leak, Conditions& conditions) {
  if (!conditions.holds("the pool's tables say that it is free", leak.is_rooted_in(Link::kIdle)))
    return std::nullopt;
  return Explanation{
      cause::kRetention,
      Variant("idle-pool"),
      "freed but kept in a library's pool",
      "The pool's own tables show that these bytes are not in use.",
      "Look for a call or a setting of that library that shrinks its pool or turns it off. Another "
      "malloc would not help.",
      false};
}

const Rule kRule(135, "idle-pool", explain);

}  // namespace
}  // namespace memwhy
