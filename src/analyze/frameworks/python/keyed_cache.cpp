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

// As a method that is memoised for each instance. The items may be wanted, and their caches not.
std::optional<Explanation> in_each_item(const Leak& leak, Conditions& conditions) {
  if (!has_holder(leak, conditions)) return std::nullopt;
  const Holder& holder = *leak.holder;
  const Paths& paths = *holder.paths;
  const auto is_below = [&](const Hop& hop) {
    return is_memoiser(hop) && hop.parent > holder.hop && hop.link == Link::kAttribute;
  };
  if (!conditions.at_least("share behind its items' lru_caches", Unit::kShare,
                           holder.share_through(is_below), kMost))
    return std::nullopt;
  std::string name;
  for (const Target* target : holder.targets) {
    for (const uint32_t at : paths.path_to(target->hop.value_or(0))) {
      if (name.empty() && is_below(paths.search.hops[at])) name = paths.search.hops[at].label;
    }
  }
  Explanation found = for_whoever_owns_it(
      leak, {cause::kCache, Variant("memoised-items"), "in the memoised results of many objects",
             fmt::format("Each has an lru_cache, {}, which keeps its results.", name)});
  found.advice =
      fmt::format("Call {}.cache_clear() on each when you are done with it, or drop it.", name);
  return found;
}

const Rule kEachItemRule(705, "memoised-items", in_each_item);
const Rule kRule(710, "keyed-cache", explain);

}  // namespace
}  // namespace memwhy
