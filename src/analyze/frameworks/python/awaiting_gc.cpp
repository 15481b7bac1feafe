#include <fmt/format.h>

#include "analyze/causes/rule.h"
#include "analyze/frameworks/framework.h"
#include "analyze/packages.h"

namespace memwhy {
namespace {

std::optional<Explanation> explain(const Leak& leak, Conditions& conditions) {
  if (!conditions.holds("only garbage leads to it", leak.is_rooted_in(Link::kGarbage)))
    return std::nullopt;
  const std::vector<uint32_t> cycle = leak.holder->paths->path_to(leak.holder->hop);
  const auto is_array = [&](uint32_t at) {
    return any_framework(&Framework::hides_cycles, leak.holder->paths->search.hops[at]);
  };
  if (conditions.holds("the collector cannot see the cycle",
                       std::ranges::any_of(cycle, is_array))) {
    return for_whoever_owns_it(
        leak,
        {cause::kAwaitingGc, Variant("hidden-cycles"), "in garbage that is never collected",
         "Nothing can reach these objects, but they refer to each other through an array "
         "of objects, which the cycle collector cannot see into.",
         leak.culprit
             ? fmt::format("Your code cannot break this cycle, so upgrade {}, or call it in a "
                           "worker that is restarted now and then.",
                           leak.culprit->package.name)
             : "Break the cycle: clear that reference when done, or use a list for the array."});
  }
  if (conditions.holds("the cycle passes through native code",
                       leak.holder->object().link == Link::kNative)) {
    const std::string container =
        short_type(leak.holder->paths->search.hops[cycle[cycle.size() - 2]]);
    Explanation hidden{
        cause::kAwaitingGc, Variant("native-cycles"), "in garbage that is never collected",
        fmt::format("Nothing can reach these objects, but they refer to each other through a {}, "
                    "which the cycle collector cannot see into.",
                    container),
        fmt::format("Break the cycle: drop that {0} when done, or keep a weakref in it, or use a "
                    "dict or a list in its place.{1}",
                    container,
                    leak.culprit
                        ? fmt::format(" Or upgrade from {}.", text_of(leak.culprit->package))
                        : "")};
    hidden.blames_package = leak.culprit.has_value();
    hidden.is_guess = true;
    return hidden;
  }
  const bool enabled = leak.holder->paths->search.collector_enabled;
  return for_whoever_owns_it(
      leak,
      {cause::kAwaitingGc, Variant("cycles"), "in garbage that awaits the collector",
       fmt::format("Nothing can reach these objects, but they refer to each other, and the cycle "
                   "collector {}.",
                   enabled ? "goes by the number of objects, not by their size" : "is turned off"),
       fmt::format(
           "{} gc.collect() every few steps{}.",
           leak.culprit
               ? "Call"
               : "Break the cycle: clear that reference when done, or make it a weakref. Or call",
           enabled ? "" : ", which works while it is off")});
}

const Rule kRule(200, "awaiting-gc", explain);

}  // namespace
}  // namespace memwhy
