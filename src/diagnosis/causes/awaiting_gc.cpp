#include <fmt/format.h>

#include "diagnosis/causes/rule.h"

namespace memwhy {
namespace {

std::optional<Explanation> explain(const Fault& fault) {
  if (!fault.holder || fault.holder->root().link != Link::kGarbage) return std::nullopt;
  const bool enabled = fault.holder->paths->search.collector_enabled;
  return Explanation{
      "awaiting-gc", "in garbage that awaits the collector",
      fmt::format("Nothing can reach these objects, but they refer to each other, and the cycle "
                  "collector {}.",
                  enabled ? "goes by the number of objects, not by their size" : "is turned off"),
      fmt::format("Break the cycle: clear that reference when done, or make it a weakref. Or call "
                  "gc.collect() every few steps{}.",
                  enabled ? "" : ", which works while it is off")};
}

const Rule kRule(Rule::Rank::kGarbage, explain);

}  // namespace
}  // namespace memwhy
