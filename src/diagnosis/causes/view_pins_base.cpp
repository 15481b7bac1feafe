#include <fmt/format.h>

#include "diagnosis/causes/rule.h"

namespace memwhy {
namespace {

std::string advice_for(const Fault& fault) {
  const auto is_through = [&](std::string_view type) {
    return fault.holder->share_through([&](const Step& step) { return is_a(step, type); }) >= kMost;
  };
  if (fault.is_on_device())
    return "Keep a .clone() of each slice, or move it to the host with .cpu().";
  const bool is_numpy = is_through("numpy.ndarray");
  if (!is_numpy && is_through("memoryview"))
    return "Append each slice to one bytearray, or keep bytes(view) in place of the view.";
  return fmt::format(
      "Copy each slice into one {} that is allocated beforehand. {} alone frees the buffers, but "
      "the small copies can then pin them inside malloc; if RSS still climbs, run the job with "
      "`memwhy exec`.",
      is_numpy ? "array" : "tensor", is_numpy ? ".copy()" : ".clone()");
}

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
  return Explanation{
      "view-pins-base", "in buffers that small views keep",
      fmt::format("Each item is a view of {}, and keeps the whole {} buffer that it was cut from.",
                  size_text(example->viewed), size_text(example->size)),
      advice_for(fault)};
}

const Rule kRule(Rule::Rank::kContents, explain);

}  // namespace
}  // namespace memwhy
