#include "analyze/libraries.h"

#include <algorithm>

#include "analyze/causes/rule.h"

namespace memwhy {
namespace {

bool names(const Library& library, const Frame& frame) {
  return frame.language == Language::kNative &&
         std::ranges::any_of(library.functions, [&](std::string_view part) {
           return frame.function.find(part) != std::string::npos;
         });
}

}  // namespace

const std::vector<const Library*>& known_libraries() {
  static const std::vector<const Library*> all = [] {
    std::vector<const Library*> found;
    for (const Rule* rule : Rule::all()) {
      if (rule->library) found.push_back(&*rule->library);
    }
    return found;
  }();
  return all;
}

Pool pool_under(const Frame& frame) {
  for (const Library* library : known_libraries()) {
    if (library->is_pool && library->has(frame))
      return names(*library, frame) ? Pool::kYes : Pool::kIfMapped;
  }
  return Pool::kNo;
}

std::optional<Explanation> Library::explain(const Leak& leak, Conditions& conditions) const {
  // A container of a few items is only the latest model's, and a way into the library.
  constexpr int64_t kFewestItems = 5;
  const bool has_growing_holder = leak.holder && leak.holder->object().length >= kFewestItems;
  const auto is_its = [this](const Frame& frame) { return has(frame); };
  if (!conditions.holds("it is in the host's memory", !leak.is_on_device()) ||
      !conditions.at_least("share allocated under the library's frames", Unit::kShare,
                           leak.share_under(is_its), least_share))
    return std::nullopt;
  if (is_pool && !conditions.holds("no holder accounts for the pool's growth",
                                   !has_growing_holder && !(leak.holder && leak.suspect.is_pool)))
    return std::nullopt;
  // Any of a library's objects may point at its global cache.
  Explanation found = explanation;
  found.blames_holder = is_pool || has_growing_holder;
  return found;
}

bool Library::has(const Frame& frame) const {
  return names(*this, frame) || (frame.language == Language::kNative && !file.empty() &&
                                 frame.library.find(file) != std::string::npos);
}

}  // namespace memwhy
