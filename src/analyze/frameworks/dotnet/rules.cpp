// Native memory behind any .NET objects: dead ones that await their finalizers, or live ones.
#include <fmt/format.h>

#include "analyze/causes/rule.h"
#include "analyze/frameworks/dotnet/dotnet.h"

namespace memwhy {
namespace {

std::optional<Explanation> awaiting_finalizers(const Leak& leak, Conditions& conditions) {
  if (!conditions.holds("only dead .NET objects with finalizers lead to it",
                        leak.is_rooted_in(Link::kFinalizer)))
    return std::nullopt;
  return undisposed(*leak.evidence, leak.holder->paths->search);
}

std::optional<Explanation> referenced(const Leak& leak, Conditions& conditions) {
  if (!conditions.holds("live .NET objects lead to it",
                        leak.holder && leak.process().runs_dotnet()))
    return std::nullopt;
  const Hop& holder = leak.holder->object();
  const bool has_torchsharp = most_tensors(*leak.evidence, leak.process().pid).has_value();
  const std::string type = short_type(holder);
  const auto is_kind = [&](std::string_view kind) {
    return type.substr(0, type.find('<')).ends_with(kind);
  };
  if (conditions.holds("the holder is a collection",
                       holder.length || holder.type.starts_with("System.Collections."))) {
    const char* bound = is_kind("Queue")
                            ? "If items are added faster than they are taken, make the producer "
                              "wait, with a bounded Channel or BlockingCollection. "
                        : is_kind("Dictionary") ? "If it is a cache, evict its old entries. "
                                                : "";
    return Explanation{
        cause::kHeld, Variant("dotnet-collection"), "in a collection that keeps growing",
        "The job can still reach these items, and more are added than removed.",
        fmt::format("{}Remove each item when it has been used, and Dispose() it: removing alone "
                    "leaves it to a finalizer.{}",
                    bound,
                    has_torchsharp
                        ? " Or keep only the numbers that you need, as from item<float>()."
                        : "")};
  }
  if (conditions.holds(
          "the holder is one tensor that is replaced",
          is_a(holder, "TorchSharp.torch.Tensor") && leak.suspect.growth.is_replaced)) {
    return Explanation{cause::kHeld, Variant("dotnet-rebuilt"),
                       "in a tensor that is made anew, and larger, in each step",
                       "The old one is freed, but each new one has all its contents and more.",
                       "Keep only the results that you need, or write them to disk as you go. If "
                       "you need them all, "
                       "allocate the whole tensor once and copy_() each part into it."};
  }
  // With no profiler, or in a recording of format 4 or earlier, the holder has no name.
  const bool is_named = !holder.type.empty() || !holder.label.empty();
  return Explanation{
      cause::kHeld,
      Variant("dotnet-objects"),
      "behind .NET objects that are still referenced",
      "Live .NET objects lead to these blocks.",
      is_named ? "Let go of what it keeps when that has been used, and Dispose() it."
      : has_torchsharp
          ? "Look for a list that keeps tensors, or a dispose scope around the whole loop: put "
            "`using var scope = torch.NewDisposeScope();` inside it, and move out only what "
            "must stay."
          : "Look for a list, a cache, an event or a scope that keeps what this method "
            "returns. Remove each when done, and Dispose it or declare it with `using`.",
      is_named};
}

const Rule kUndisposedRule(210, "dotnet-undisposed", awaiting_finalizers);
const Rule kReferencedRule(360, "dotnet-referenced", referenced);

}  // namespace

std::string only_dead_objects(const Search& search) {
  return fmt::format(
      "After {}, only dead objects led to these blocks. They are too small to make the collector "
      "run, so their finalizers had not freed the blocks.",
      duration_text(search.time));
}

Explanation undisposed(const Evidence& evidence, const Search& search) {
  if (auto known = outside_scopes(evidence, search)) return *known;
  return {
      kUndisposed,
      Variant("garbage"),
      "behind .NET objects that were not disposed",
      only_dead_objects(search),
      most_tensors(evidence, evidence.processes[search.process].pid)
          ? fmt::format(
                "{}, or declare each tensor with `using`. One MoveToOuterDisposeScope() too many "
                "leaves a tensor in no scope, and then it needs a Dispose().",
                kOpenScope)
          : "Declare what this method returns with `using`, or call Dispose() on it.",
      false};
}

}  // namespace memwhy
