// Python objects whose reference count an extension never lowered.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analyze/causes/rule.h"
#include "analyze/frameworks/python/python.h"
#include "analyze/packages.h"

namespace memwhy {
namespace {

constexpr Variant kUnreleased("unreleased-objects");

// The stack shows where the objects were made, and not who was given them.
std::string advice_for(const Leak& leak) {
  constexpr size_t kMostNamed = 6;
  std::vector<std::string> names;
  for (const Package& package : suspected_extensions(leak)) {
    if (names.size() < kMostNamed) names.push_back(text_of(package));
  }
  return fmt::format(
      "Look for a missing Py_DECREF in the extension that is given these objects, or upgrade it.{} "
      "Until then, make that call in a worker that is restarted now and then.",
      names.empty() ? ""
                    : fmt::format(" Of those that the job has loaded, it may be {}.",
                                  fmt::join(names, ", ")));
}

std::optional<Explanation> behind_objects(const Leak& leak, Conditions& conditions) {
  if (!is_many_objects_of_native_code(leak, conditions) ||
      !conditions.holds("the search was complete",
                        leak.holder->paths->search.outcome == SearchOutcome::kComplete))
    return std::nullopt;
  return for_whoever_owns_it(
      leak, {cause::kNativeLeak, kUnreleased, "in objects that native code never released",
             fmt::format("A complete search found no variable that leads to these blocks. They are "
                         "behind many {} objects that only native code refers to.",
                         short_type(leak.holder->root())),
             advice_for(leak), false});
}

std::optional<Explanation> in_values(const Leak& leak, Conditions& conditions) {
  if (!conditions.holds("a complete search did not reach it", leak.reach == Reach::kUnreached) ||
      !conditions.holds("it is in Python's objects or arrays", is_in_values(leak)))
    return std::nullopt;
  return for_whoever_owns_it(
      leak,
      {cause::kNativeLeak, kUnreleased, "in objects that native code never released",
       "A complete search found nothing that refers to these Python objects.", advice_for(leak)});
}

const Rule kBehindObjectsRule(540, "unreleased-objects", behind_objects);
const Rule kValuesRule(810, "unreleased-values", in_values);

}  // namespace
}  // namespace memwhy
