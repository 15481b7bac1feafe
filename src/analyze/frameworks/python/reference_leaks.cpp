// Python objects whose reference count an extension never lowered.
#include <fmt/format.h>

#include "analyze/causes/rule.h"
#include "analyze/frameworks/python/python.h"

namespace memwhy {
namespace {

constexpr Variant kUnreleased("unreleased-objects");

std::optional<Explanation> behind_objects(const Leak& leak, Conditions& conditions) {
  if (!is_many_objects_of_native_code(leak, conditions) ||
      !conditions.holds("the search was complete",
                        leak.holder->paths->search.outcome == SearchOutcome::kComplete))
    return std::nullopt;
  return Explanation{
      cause::kNativeLeak,
      kUnreleased,
      "in objects that native code never released",
      fmt::format("A complete search found no variable that leads to these blocks. They are "
                  "behind many {} objects that only native code refers to.",
                  short_type(leak.holder->root())),
      "Look for a missing Py_DECREF in the extension that is given these objects, or upgrade it.",
      false};
}

std::optional<Explanation> in_small_objects(const Leak& leak, Conditions& conditions) {
  if (!conditions.holds("a complete search did not reach it", leak.reach == Reach::kUnreached) ||
      !conditions.holds("it is in Python's small objects",
                        leak.suspect.largest().kind == BlockKind::kSmallObject))
    return std::nullopt;
  return Explanation{
      cause::kNativeLeak, kUnreleased, "in objects that native code never released",
      "A complete search found nothing that refers to these Python objects.",
      "Look for a missing Py_DECREF in the extension that this line calls, or upgrade it."};
}

const Rule kBehindObjectsRule(540, "unreleased-objects", behind_objects);
const Rule kSmallObjectsRule(810, "unreleased-small-objects", in_small_objects);

}  // namespace
}  // namespace memwhy
