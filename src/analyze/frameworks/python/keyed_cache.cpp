#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analyze/causes/rule.h"
#include "analyze/packages.h"

namespace memwhy {
namespace {

bool is_memoiser(const Hop& hop) { return is_a(hop, "functools._lru_cache_wrapper"); }

std::optional<Explanation> explain(const Leak& leak, Conditions& conditions) {
  if (!has_holder(leak, conditions)) return std::nullopt;
  const Holder& holder = *leak.holder;
  const std::vector<std::string> keys = holder.keys();
  const std::string examples =
      keys.empty() ? "" : fmt::format(", such as {}", fmt::join(keys, ", "));
  const std::optional<uint32_t> owner = holder.object().parent;
  const bool is_memoised =
      is_memoiser(holder.object()) || (owner && is_memoiser(holder.paths->search.hops[*owner]));
  if (conditions.holds("the holder is an lru_cache", is_memoised)) {
    Explanation found = for_whoever_owns_it(
        leak,
        {cause::kCache, Variant("memoised"), "in a memoised function's results",
         fmt::format("It keeps the arguments and the result of every distinct call{}.", examples),
         "Give lru_cache a small maxsize, or drop the cache if calls seldom repeat."});
    if (found.blames_package && leak.culprit) {
      const uint32_t function = is_memoiser(holder.object()) ? holder.hop : owner.value_or(0);
      found.advice = fmt::format("Call {}.cache_clear() now and then. Or upgrade from {}.",
                                 holder.paths->text_of(function), text_of(leak.culprit->package));
    }
    return found;
  }
  if (!conditions.holds("the holder is a dict", is_a(holder.object(), "dict")) ||
      !conditions.holds("it gains keys, or was seen only once",
                        holder.paths->growth_of(holder.hop).value_or(1) > 0))
    return std::nullopt;
  return for_whoever_owns_it(
      leak, {cause::kCache, Variant("new-keys"), "kept under ever new keys",
             fmt::format("New keys keep arriving{}, and their entries stay.", examples),
             "Evict old entries, as lru_cache(maxsize=...) does, or make the keys repeat, "
             "by padding shapes to a few sizes for example."});
}

const Rule kRule(710, "keyed-cache", explain);

}  // namespace
}  // namespace memwhy
