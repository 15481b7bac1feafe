#include <fmt/format.h>
#include <fmt/ranges.h>

#include "diagnosis/causes/rule.h"

namespace memwhy {
namespace {

bool is_memoiser(const Step& step) { return is_a(step, "functools._lru_cache_wrapper"); }

std::optional<Explanation> explain(const Fault& fault) {
  if (!fault.holder) return std::nullopt;
  const Holder& holder = *fault.holder;
  const std::vector<std::string> keys = holder.keys();
  const std::string examples =
      keys.empty() ? "" : fmt::format(", such as {}", fmt::join(keys, ", "));
  const std::optional<uint32_t> owner = holder.object().parent;
  if (is_memoiser(holder.object()) || (owner && is_memoiser(holder.paths->search.steps[*owner]))) {
    return Explanation{
        "cache", "in a memoised function's results",
        fmt::format("It keeps the arguments and the result of every distinct call{}.", examples),
        "Give lru_cache a small maxsize, or drop the cache if calls seldom repeat."};
  }
  if (!is_a(holder.object(), "dict") || holder.paths->growth_of(holder.step).value_or(1) <= 0)
    return std::nullopt;
  return Explanation{"cache", "kept under ever new keys",
                     fmt::format("New keys keep arriving{}, and their entries stay.", examples),
                     "Evict old entries, as lru_cache(maxsize=...) does, or make the keys repeat, "
                     "by padding shapes to a few sizes for example."};
}

const Rule kRule(Rule::Rank::kContainer, explain);

}  // namespace
}  // namespace memwhy
