// Callbacks that are registered again and again, with Python or with native code.
#include "analyze/causes/rule.h"
#include "analyze/frameworks/framework.h"
#include "analyze/frameworks/python/python.h"
#include "analyze/packages.h"

namespace memwhy {
namespace {

constexpr Variant kCallbacks("callbacks");

bool is_callable(const Hop& hop) {
  return hop.type == "method" || hop.type == "function" || is_a(hop, "functools.partial");
}

std::optional<Explanation> in_a_container(const Leak& leak, Conditions& conditions) {
  if (!has_holder(leak, conditions)) return std::nullopt;
  const Holder& holder = *leak.holder;
  const bool has_hooks = any_framework(&Framework::has_hooks, holder.object());
  if (!conditions.holds("the holder is a container, or has hooks",
                        has_hooks || holder.object().length))
    return std::nullopt;
  const auto is_callable_item = [&](const Hop& hop) {
    if (!is_callable(hop) || !hop.parent) return false;
    if (has_hooks) return hop.link == Link::kKey;
    // A registry may wrap each in a record of its own.
    return hop.parent == holder.hop || holder.paths->search.hops[*hop.parent].parent == holder.hop;
  };
  if (!conditions.at_least("share behind its callable items", Unit::kShare,
                           holder.share_through(is_callable_item), kMost))
    return std::nullopt;
  Explanation found{
      cause::kHeld, kCallbacks, "kept by callbacks",
      "Callbacks keep being registered, and each keeps its object or the variables that it closes "
      "over.",
      "Register once, or unregister each when done."};
  for (const Framework* framework : frameworks()) {
    if (auto advice = framework->how_to_unregister(holder)) {
      found.advice = std::move(*advice);
      return found;
    }
  }
  // Python's own registries, such as that of weakref.finalize(), only keep what they are given.
  const auto is_owner = [](const Hop& hop) {
    return hop.label == "__self__" && is_jobs_class(hop);
  };
  if (leak.culprit && leak.culprit->package.name == kPythonPackage &&
      holder.share_through(is_owner) >= kMost)
    return found;
  // A library may register functions of its own, which the job has never seen.
  return leak.culprit && leak.culprit->owner.empty() ? for_whoever_owns_it(leak, found) : found;
}

std::optional<Explanation> in_native_code(const Leak& leak, Conditions& conditions) {
  if (!has_holder(leak, conditions)) return std::nullopt;
  const auto is_kept_by_native_code = [&](const Hop& hop) {
    const Hop& before = hop.parent ? leak.holder->paths->search.hops[*hop.parent] : hop;
    return is_callable(hop) && (before.link == Link::kNative || hop.link == Link::kOutside);
  };
  if (!(leak.is_rooted_in(Link::kVariable) || is_many_objects_of_native_code(leak, conditions)) ||
      !is_mostly_through(leak, conditions, "share behind callables", is_kept_by_native_code))
    return std::nullopt;
  return Explanation{cause::kHeld, kCallbacks, "kept by callbacks",
                     "Native code keeps more and more callbacks, and each keeps its object or "
                     "the variables that it closes over.",
                     "Register once, or unregister each when done: atexit.unregister() for "
                     "atexit.register()."};
}

const Rule kContainerRule(510, "callbacks", in_a_container);
const Rule kNativeRule(520, "native-callbacks", in_native_code);

}  // namespace
}  // namespace memwhy
