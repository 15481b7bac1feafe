// Native memory behind .NET objects: dead ones that await their finalizers, or live ones.
#include <fmt/format.h>

#include "analyze/causes/rule.h"
#include "analyze/frameworks/dotnet/dotnet.h"

namespace memwhy {
namespace {

std::optional<Explanation> awaiting_finalizers(const Leak& leak, Conditions& conditions) {
  if (!conditions.holds("only dead .NET objects with finalizers lead to it",
                        leak.is_rooted_in(Link::kFinalizer)))
    return std::nullopt;
  return undisposed(*leak.evidence, leak.suspect.process, leak.holder->paths->search.time);
}

std::optional<Explanation> referenced(const Leak& leak, Conditions& conditions) {
  if (!conditions.holds("live .NET objects lead to it", leak.is_rooted_in(Link::kManaged)))
    return std::nullopt;
  const bool has_torchsharp = most_tensors(*leak.evidence, leak.process().pid).has_value();
  return Explanation{
      cause::kHeld,
      Variant("dotnet-objects"),
      "behind .NET objects that are still referenced",
      "Live .NET objects lead to these blocks.",
      has_torchsharp
          ? "Look for a list that keeps tensors, or a dispose scope around the whole loop: put "
            "`using var scope = torch.NewDisposeScope();` inside it, and move out only what "
            "must stay."
          : "Look for a list, a cache, an event or a scope that keeps what this method "
            "returns. Remove each when done, and Dispose it or declare it with `using`.",
      false};
}

const Rule kUndisposedRule(210, "dotnet-undisposed", awaiting_finalizers);
const Rule kReferencedRule(220, "dotnet-referenced", referenced);

}  // namespace

Explanation undisposed(const Evidence& evidence, ProcessId process, Seconds searched) {
  const bool has_torchsharp = most_tensors(evidence, evidence.processes[process].pid).has_value();
  return {
      kUndisposed,
      Variant("garbage"),
      "behind .NET objects that were not disposed",
      fmt::format(
          "A search after {} found only dead objects that lead to these blocks. They are too "
          "small to make the collector run, so their finalizers had not freed the blocks.",
          duration_text(searched)),
      has_torchsharp
          ? "Begin the loop's body with `using var scope = torch.NewDisposeScope();`, or declare "
            "each tensor with `using`. One MoveToOuterDisposeScope() too many leaves a tensor in "
            "no "
            "scope, and then it needs a Dispose()."
          : "Declare what this method returns with `using`, or call Dispose() on it.",
      false};
}

}  // namespace memwhy
