#include <fmt/format.h>

#include "analyze/causes/rule.h"

namespace memwhy {
namespace {

constexpr Cause kAwaitingGc("awaiting-gc", Cause::Use::kWaste);

std::optional<Explanation> explain(const Leak& leak, Conditions& conditions) {
  if (!conditions.holds("only garbage leads to it", leak.is_rooted_in(Link::kGarbage)))
    return std::nullopt;
  const bool enabled = leak.holder->paths->search.collector_enabled;
  return Explanation{
      kAwaitingGc, Variant("cycles"), "in garbage that awaits the collector",
      fmt::format("Nothing can reach these objects, but they refer to each other, and the cycle "
                  "collector {}.",
                  enabled ? "goes by the number of objects, not by their size" : "is turned off"),
      fmt::format("Break the cycle: clear that reference when done, or make it a weakref. Or call "
                  "gc.collect() every few steps{}.",
                  enabled ? "" : ", which works while it is off")};
}

const Rule kRule(200, "awaiting-gc", explain);

}  // namespace
}  // namespace memwhy
