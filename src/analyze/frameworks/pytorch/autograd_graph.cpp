#include <map>
#include <set>

#include "analyze/causes/rule.h"
#include "analyze/frameworks/known.h"
#include "analyze/frameworks/pytorch/roles.h"

namespace memwhy {
namespace {

// One tensor's AutogradMeta leads straight to another tensor's only through .grad.
bool is_gradient(const Hop& hop) {
  return mentions(hop, "AutogradMeta c10::TensorImpl torch::autograd::AutogradMeta");
}

std::optional<Explanation> explain(const Leak& leak, Conditions& conditions) {
  if (!is_mostly_through(leak, conditions, "share behind autograd nodes", is_graph_node))
    return std::nullopt;
  if (conditions.at_least("share behind a .grad", Unit::kShare,
                          leak.holder->share_through(is_gradient), kMost)) {
    return Explanation{
        cause::kAutogradGraph, Variant("graphs-of-gradients"), "in the graphs of gradients",
        "A .grad has a graph of its own, as after backward(create_graph=True), and "
        "that keeps the activations of its step.",
        "Use torch.autograd.grad() for higher derivatives. Or set each .grad to None "
        "after use, as zero_grad(set_to_none=True) does."};
  }
  if (conditions.holds("the holder is one tensor",
                       mentions(leak.holder->object(), "torch.Tensor"))) {
    return Explanation{cause::kAutogradGraph, Variant("one-graph"), "in an autograd graph",
                       "This one tensor is computed from its previous value, so its graph reaches "
                       "back through every step.",
                       "For a running total, add .item() or .detach() of each term. For a "
                       "recurrent state, .detach() it between steps."};
  }
  return Explanation{
      cause::kAutogradGraph, Variant("many-graphs"), "in autograd graphs",
      "Each kept tensor has a graph, and that keeps the activations that it was computed from.",
      "Keep .detach() or .item() of each. Run inference under torch.no_grad(): model.eval() does "
      "not turn autograd off."};
}

bool is_module_call(const Frame& frame) { return pytorch_framework().calls_model(frame); }

// A forward pass builds a graph too, layer by layer. Nothing grows between steps before two have
// ended, and where steps are not counted, a module's call that is still running is one pass.
bool is_one_pass(const Leak& leak, Conditions& conditions) {
  const bool is_early = leak.suspect.steps_ended.value_or(2) < 2;
  // The search fails if backward() begins while it runs.
  if (!leak.holder) {
    return conditions.holds("two steps had not ended", is_early) &&
           conditions.holds("no search has said more",
                            leak.reach == Reach::kNotSearched || leak.reach == Reach::kCutShort) &&
           conditions.at_least("share allocated under a module", Unit::kShare,
                               leak.share_under(is_module_call), kMost);
  }
  const Hop& root = leak.holder->root();
  const bool is_in_call =
      root.link == Link::kFrame || (root.link == Link::kOutside && !root.label.empty());
  const Hop& holder = leak.holder->object();
  const bool is_tensor = mentions(holder, "torch.Tensor");
  const bool is_in_module = root.label == "forward" ||
                            functions_in_pass(*leak.evidence, leak.suspect).contains(root.label);
  return is_mostly_through(leak, conditions, "share behind autograd nodes", is_graph_node) &&
         conditions.holds("a running call holds it, within one pass",
                          is_in_call && (is_in_module ? is_tensor || holder.link == Link::kLocal
                                                      : is_tensor && is_early));
}

std::optional<Explanation> explain_one_pass(const Leak& leak, Conditions& conditions) {
  if (!is_one_pass(leak, conditions)) return std::nullopt;
  return Explanation{
      cause::kUndecided, Variant("one-pass"), "in what may be one forward pass",
      "A forward pass keeps its activations until backward(). It had not ended, so whether "
      "anything grows between steps cannot be decided yet.",
      "If it does not fit, use a smaller batch or torch.utils.checkpoint. Run inference under "
      "torch.no_grad(). If this is a running total, add .item() of each term."};
}

// Each pass makes one block for each stack and module. A loop's variable keeps the last pass's
// result during the next, so it takes a third block to show growth.
double share_in_two_passes(const Leak& leak) {
  struct Made {
    Bytes bytes = 0;
    Bytes blocks = 0;
  };
  std::set<StackId> stacks;
  for (const Suspect::TrackGrowth& share : leak.suspect.shares) stacks.insert(share.track->stack);
  std::map<std::pair<StackId, int64_t>, Made> by_origin;
  for (const Snapshot& peak : leak.evidence->peaks) {
    if (peak.process != leak.suspect.process || peak.time < leak.suspect.growth.begin) continue;
    for (const BlockGroup& group : peak.groups) {
      if (!stacks.contains(group.stack)) continue;
      Made& made = by_origin[{group.stack, group.module}];
      made.bytes += group.bytes;
      const bool can_count = group.size > 0 && group.module != 0;
      made.blocks += can_count ? (group.bytes + group.size / 2) / group.size : group.bytes;
    }
  }
  Bytes all = 0;
  Bytes few = 0;
  for (const auto& [origin, made] : by_origin) {
    all += made.bytes;
    few += made.blocks <= 2 ? made.bytes : 0;
  }
  return static_cast<double>(few) / static_cast<double>(std::max({all, leak.bytes, Bytes{1}}));
}

std::optional<Explanation> explain_two_passes(const Leak& leak, Conditions& conditions) {
  if (!conditions.holds("two steps had not ended", leak.suspect.steps_ended.value_or(0) < 2) ||
      !conditions.at_least("share that a module made only once or twice", Unit::kShare,
                           share_in_two_passes(leak), kMost))
    return std::nullopt;
  return Explanation{
      cause::kUndecided, Variant("two-passes"), "from one or two forward passes",
      "No module's results are there a third time, so whether anything grows from pass to pass "
      "cannot be decided yet.",
      "Run inference under torch.no_grad(). Let the job run for longer."};
}

const Rule kOnePassRule(140, "one-forward-pass", explain_one_pass);
const Rule kTwoPassesRule(145, "two-forward-passes", explain_two_passes);
const Rule kRule(310, "autograd-graph", explain);

}  // namespace
}  // namespace memwhy
