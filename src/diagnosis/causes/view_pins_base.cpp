#include <fmt/format.h>

#include "diagnosis/causes/rule.h"

namespace memwhy {
namespace {

std::optional<Explanation> explain(const Fault& fault) {
  if (!fault.holder ||
      (fault.suspect.largest().kind != BlockKind::kMalloc && !fault.is_on_device()))
    return std::nullopt;
  Bytes all = 0;
  Bytes pinned = 0;
  const Target* example = nullptr;
  for (const Target* target : fault.holder->targets) {
    all += target->weight;
    if (target->viewed == 0 || target->viewed > target->size / 3) continue;
    pinned += target->weight;
    example = target;
  }
  if (example == nullptr || static_cast<double>(pinned) < kMost * static_cast<double>(all))
    return std::nullopt;
  const bool is_numpy = fault.holder->share_through(
                            [](const Step& step) { return is_a(step, "numpy.ndarray"); }) >= kMost;
  const std::string advice =
      fault.is_on_device()
          ? "Keep a .clone() of each slice, or move it to the host with .cpu()."
          : fmt::format(
                "Copy each slice into one {} that is allocated beforehand. {} alone frees the "
                "buffers, but the small copies can then pin them inside malloc; if RSS still "
                "climbs, run the job with `memwhy exec`.",
                is_numpy ? "array" : "tensor", is_numpy ? ".copy()" : ".clone()");
  return Explanation{
      "view-pins-base", "in buffers that small views keep",
      fmt::format("Each item is a view of {}, and keeps the whole {} buffer that it was cut from.",
                  size_text(example->viewed), size_text(example->size)),
      advice};
}

const Rule kRule(Rule::Rank::kContents, explain);

}  // namespace
}  // namespace memwhy
