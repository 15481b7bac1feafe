#include <fmt/format.h>

#include "analyze/causes/rule.h"
#include "analyze/frameworks/framework.h"
#include "analyze/packages.h"

namespace memwhy {
namespace {

std::string advice_for(const Leak& leak) {
  for (const Framework* framework : frameworks()) {
    if (const auto advice = framework->how_to_copy_views(leak)) return *advice;
  }
  return "Keep a copy of each slice.";
}

std::optional<Explanation> explain(const Leak& leak, Conditions& conditions) {
  // A buffer that is replaced all the time can be caught with only a part of it filled.
  if (!has_holder(leak, conditions) ||
      !conditions.holds("its blocks stay",
                        !leak.suspect.growth.is_replaced || leak.suspect.growth.has_evicted) ||
      !conditions.holds("its blocks are from malloc, in a pool or on a GPU",
                        leak.suspect.largest().kind == BlockKind::kMalloc || leak.suspect.is_pool ||
                            leak.is_on_device()))
    return std::nullopt;
  Bytes all = 0;
  Bytes pinned = 0;
  const Target* example = nullptr;
  for (const Target* target : leak.holder->targets) {
    all += target->weight;
    if (!is_behind_small_view(*target)) continue;
    pinned += target->weight;
    example = target;
  }
  if (!conditions.holds("a view shows a third of its buffer or less", example != nullptr) ||
      !conditions.at_least("bytes behind such views", Unit::kBytes, pinned,
                           kMost * static_cast<double>(all)))
    return std::nullopt;
  // The search may know a pool only by its slices, and not by its buffers.
  const std::string evidence =
      leak.suspect.is_pool && !leak.is_in_divided_pool()
          ? fmt::format(
                "Each item shows 1 part in {} of the buffers that it was cut from, and keeps them "
                "whole.",
                count_text(example->size / example->viewed))
          : fmt::format(
                "Each item is a view of {}, and keeps the whole {} buffer that it was cut from.",
                size_text(example->viewed), size_text(example->size));
  Explanation explanation{cause::kViewPinsBase, Variant("views"),
                          "in buffers that small views keep", evidence, advice_for(leak)};
  if (leak.culprit && !leak.culprit->view.empty()) {
    explanation.blames_package = true;
    explanation.evidence += fmt::format(" That view is {}.", leak.culprit->view);
    explanation.advice =
        fmt::format("Replace {} of each with a copy of itself, or upgrade from {}.",
                    leak.culprit->view, text_of(leak.culprit->package));
  }
  if (leak.culprit && leak.culprit->has_views_in_holder) {
    explanation.blames_package = true;
    explanation.evidence +=
        fmt::format(" Those items are inside this one {}.", short_type(leak.holder->object()));
    explanation.advice =
        fmt::format("Replace it with its .copy() now and then, or upgrade from {}.",
                    text_of(leak.culprit->package));
  }
  return explanation;
}

const Rule kRule(350, "view-pins-base", explain);

}  // namespace
}  // namespace memwhy
