#include "diagnosis/causes/rule.h"
#include "diagnosis/libraries.h"

namespace memwhy {
namespace {

std::optional<Explanation> explain(const Fault& fault) {
  if (fault.is_on_device()) return std::nullopt;
  // A container of a few items is only the latest model's, and a way into the library.
  constexpr int64_t kFewestItems = 5;
  const bool has_growing_holder = fault.holder && fault.holder->object().length >= kFewestItems;
  for (const Library& library : known_libraries()) {
    if (library.is_pool && (has_growing_holder || (fault.holder && fault.suspect.is_pool)))
      continue;
    const auto is_its = [&](const Frame& frame) { return library.has(frame); };
    if (fault.share_under(is_its) < library.least_share) continue;
    // Any of a library's objects may point at its global cache.
    Explanation explanation = library.explanation;
    explanation.blames_holder = library.is_pool || has_growing_holder;
    return explanation;
  }
  return std::nullopt;
}

const Rule kRule(Rule::Rank::kLibrary, explain);

}  // namespace
}  // namespace memwhy
