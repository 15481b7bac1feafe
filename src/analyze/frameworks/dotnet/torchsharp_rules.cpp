// The mistakes that TorchSharp's users make, each with its own cure.
#include <fmt/format.h>

#include <set>

#include "analyze/causes/rule.h"
#include "analyze/frameworks/dotnet/dotnet.h"
#include "analyze/frameworks/pytorch/roles.h"

namespace memwhy {
namespace {

constexpr char kScalarsRemain[] =
    " If RSS still climbs after that, run the job with `memwhy exec`: small objects that no scope "
    "frees can pin the heap.";

bool is_dead(const Leak& leak, Conditions& conditions) {
  return conditions.holds("only dead .NET objects lead to it", leak.is_rooted_in(Link::kFinalizer));
}

std::optional<Explanation> in_scalars(const Leak& leak, Conditions& conditions) {
  if (!is_dead(leak, conditions) || !conditions.at_least("share that is Scalars", Unit::kShare,
                                                         leak.share_under(makes_scalar), kMost))
    return std::nullopt;
  return Explanation{kUndisposed,
                     Variant("scalars"),
                     "in Scalars that wait for their finalizers",
                     "Each number that is passed to an operation becomes a Scalar, which no "
                     "dispose scope frees. " +
                         only_dead_objects(leak.holder->paths->search),
                     fmt::format("Call {}.", kCollectBetweenSteps),
                     false};
}

std::optional<Explanation> in_dead_optimizers(const Leak& leak, Conditions& conditions) {
  if (!is_dead(leak, conditions) ||
      !conditions.holds("an optimizer made it", is_optimizer_state(leak)))
    return std::nullopt;
  return Explanation{kUndisposed,
                     Variant("optimizers"),
                     "in the state of optimizers that were not disposed",
                     "An optimizer's state belongs to no dispose scope. " +
                         only_dead_objects(leak.holder->paths->search),
                     "Make the optimizer once, before the loop: each new one also forgets what the "
                     "last had learnt. "
                     "If you do need a new one, declare it with `using`.",
                     false};
}

std::optional<Explanation> in_temporaries(const Leak& leak, Conditions& conditions) {
  const std::vector<const Frame*> frames = leak.evidence->frames_of(leak.suspect.largest().stack);
  const auto site = std::ranges::find_if(frames, [](const Frame* frame) {
    return frame->language == Language::kDotnet && is_users_code(*frame);
  });
  if (!is_dead(leak, conditions) ||
      !conditions.holds("it uses TorchSharp",
                        most_tensors(*leak.evidence, leak.process().pid).has_value()) ||
      !conditions.holds("its line is a `using` declaration",
                        site != frames.end() && (*site)->is_using))
    return std::nullopt;
  return Explanation{
      kUndisposed,
      Variant("temporaries"),
      "in unnamed tensors that `using` misses",
      "Each operation on this line makes a tensor, and `using` disposes only the last. " +
          only_dead_objects(leak.holder->paths->search),
      fmt::format("{}, which disposes the unnamed ones too.{}", kOpenScope, kScalarsRemain),
      false};
}

bool is_tensor(const Hop& hop) { return is_a(hop, "TorchSharp.torch.Tensor"); }
bool is_scope(const Hop& hop) { return is_a(hop, "TorchSharp.DisposeScope"); }

size_t count_scopes(const Holder& holder) {
  std::set<uint32_t> scopes;
  for (const Target* target : holder.targets) {
    for (const uint32_t at : holder.paths->path_to(target->hop.value_or(0))) {
      if (is_scope(holder.paths->search.hops[at])) scopes.insert(at);
    }
  }
  return scopes.size();
}

std::optional<Explanation> in_scope(const Leak& leak, Conditions& conditions) {
  constexpr size_t kMostNested = 8;
  if (!is_mostly_through(leak, conditions, "share behind a dispose scope", is_scope) ||
      !conditions.holds("the holder is more than one tensor of it",
                        !is_tensor(leak.holder->object())))
    return std::nullopt;
  Explanation explanation{
      cause::kHeld, Variant("wide-scope"), "in a dispose scope that stays open",
      "A scope keeps each tensor that is made in it, or moved out to it, until it ends.",
      "Put `using var scope = torch.NewDisposeScope();` inside the loop, so that each step has its "
      "own. If a step moves a tensor out, Dispose() that when it has been used."};
  if (conditions.above("scopes that hold it", Unit::kCount, count_scopes(*leak.holder),
                       kMostNested)) {
    explanation = {cause::kHeld, Variant("open-scopes"), "in dispose scopes that are never closed",
                   "Each new scope is opened inside the last, and none has been disposed.",
                   "Declare the scope with `using`: `using var scope = torch.NewDisposeScope();`."};
  }
  explanation.may_have_bound = false;
  return explanation;
}

std::optional<Explanation> in_graphs(const Leak& leak, Conditions& conditions) {
  if (!conditions.holds("it runs .NET", leak.process().runs_dotnet()) ||
      !is_mostly_through(leak, conditions, "share behind autograd nodes", is_graph_node))
    return std::nullopt;
  if (conditions.holds("the holder is one tensor", is_tensor(leak.holder->object()))) {
    return Explanation{
        cause::kHeld, Variant("one-graph"), "in an autograd graph",
        "This one tensor is computed from its previous value, so its graph reaches back through "
        "every step. Disposing the other tensors does not free what that graph has saved.",
        "For a running total, add loss.detach(), or keep a number and add loss.item<float>(). For "
        "a "
        "recurrent state, detach() it between steps."};
  }
  return Explanation{
      cause::kHeld, Variant("many-graphs"), "in autograd graphs",
      "Each kept tensor has a graph, and that keeps the activations that it was computed from.",
      "Keep the detach() or the item<float>() of each. Run inference under `using var _ = "
      "torch.no_grad();`: eval() does not turn autograd off."};
}

const Rule kScalarsRule(204, "torchsharp-scalars", in_scalars);
const Rule kOptimizersRule(206, "torchsharp-optimizers", in_dead_optimizers);
const Rule kTemporariesRule(208, "torchsharp-temporaries", in_temporaries);
const Rule kScopeRule(220, "torchsharp-scope", in_scope);
const Rule kGraphsRule(230, "torchsharp-graphs", in_graphs);

// Building a model makes many tensors outside any scope, so they are counted from halfway on.
ScopeCounts counts_of_late(const Evidence& evidence, const Search& search) {
  constexpr Seconds kManySteps = 1;
  ScopeCounts earlier;
  Seconds nearest = search.time;
  for (const auto* searches : {&evidence.searches, &evidence.peak_searches}) {
    for (const Search& other : *searches) {
      const Seconds distance = std::abs(other.time - search.time / 2);
      if (other.process != search.process || other.time > search.time - kManySteps ||
          !other.scopes.detached || distance >= nearest)
        continue;
      nearest = distance;
      earlier = other.scopes;
    }
  }
  const auto since = [&](std::optional<int64_t> ScopeCounts::*count) {
    return (search.scopes.*count).value_or(0) - (earlier.*count).value_or(0);
  };
  return {since(&ScopeCounts::made_outside), since(&ScopeCounts::detached)};
}

bool has_views(const Search& search) {
  Bytes more_in_views = 0;
  for (const Target& target : search.targets) {
    const bool is_view = is_behind_small_view(target);
    if (search.awaits_finalizer(target)) more_in_views += is_view ? target.weight : -target.weight;
  }
  return more_in_views > 0;
}

}  // namespace

// The counts are of the whole process, so they only tell of a mistake that has no rival.
std::optional<Explanation> outside_scopes(const Evidence& evidence, const Search& search) {
  const ScopeCounts counts = counts_of_late(evidence, search);
  const int64_t outside = counts.made_outside.value_or(0);
  const int64_t detached = counts.detached.value_or(0);
  if (outside <= 0 && detached <= 0) return std::nullopt;
  const auto explanation = [&](std::string_view variant, const char* title, const char* reason,
                               const std::string& advice) {
    return Explanation{kUndisposed, Variant(variant),
                       title,       fmt::format("{} {}", reason, only_dead_objects(search)),
                       advice,      false};
  };
  if (outside < detached / 4) {
    return explanation(
        "dropped-from-scopes", "in tensors that were taken out of every dispose scope",
        has_views(search)
            ? "The job makes its tensors in scopes, but then takes some out of all of them. These "
              "are small views, and each keeps the whole tensor that it was cut from."
            : "The job makes its tensors in scopes, but then takes some out of all of them.",
        "MoveToOuterDisposeScope() moves a tensor out of the scope that owns it, and not out of "
        "the "
        "innermost. So call it only on a tensor that was made in that method's scope, and not on "
        "an "
        "argument or on the result of an in-place operation. What you take out with "
        "DetachFromDisposeScope() needs a Dispose().");
  }
  const char* or_detached = detached > outside / 4
                                ? " A tensor that MoveToOuterDisposeScope() or "
                                  "DetachFromDisposeScope() leaves in no scope needs a Dispose()."
                                : "";
  return explanation("no-scope", "in tensors that are made in no dispose scope",
                     "Each operation makes a tensor, even within an expression.",
                     fmt::format("{}, which disposes all that the step makes.{}{}", kOpenScope,
                                 or_detached, kScalarsRemain));
}

}  // namespace memwhy
