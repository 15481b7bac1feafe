#include <fmt/format.h>

#include "analyze/causes/rule.h"

namespace memwhy {
namespace {

constexpr size_t kManyCalls = 16;

std::optional<Explanation> explain(const Leak& leak, Conditions& conditions) {
  if (!conditions.holds("a running function holds it", leak.is_rooted_in(Link::kFrame)))
    return std::nullopt;
  const Holder& holder = *leak.holder;
  const size_t calls = holder.count_roots();
  if (!conditions.at_least("calls running at once", Unit::kCount, calls, kManyCalls) ||
      !conditions.holds("the holder itself was not seen to grow",
                        holder.paths->growth_of(holder.hop).value_or(0) <= 0))
    return std::nullopt;
  return Explanation{
      cause::kHeld, Variant("running-calls"), "in calls that have not returned",
      fmt::format("At least {} calls were running at once, and each has one of these.", calls),
      "If each is a thread, let it end, or use a pool of a fixed size. If the function calls "
      "itself, use a loop."};
}

const Rule kRule(530, "running-calls", explain);

}  // namespace
}  // namespace memwhy
