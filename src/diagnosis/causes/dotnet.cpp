// Native memory behind .NET objects: dead ones that await their finalizers, or live ones.
#include "diagnosis/causes/dotnet.h"

#include <fmt/format.h>

#include "diagnosis/causes/rule.h"

namespace memwhy {
namespace {

Explanation referenced(bool has_torchsharp) {
  return {"held", "behind .NET objects that are still referenced",
          "These blocks outlived a full collection, and live .NET objects lead to them.",
          has_torchsharp
              ? "Look for a list that keeps tensors, or a dispose scope around the whole loop: put "
                "`using var scope = torch.NewDisposeScope();` inside it, and move out only what "
                "must stay."
              : "Look for a list, a cache, an event or a scope that keeps what this method "
                "returns. Remove each when done, and Dispose it or declare it with `using`.",
          false};
}

std::optional<Explanation> explain(const Fault& fault) {
  if (fault.holder && fault.is_rooted_in(Link::kFinalizer))
    return undisposed(*fault.evidence, fault.suspect.process, fault.holder->paths->search.time);
  if (fault.is_rooted_in(Link::kManaged))
    return referenced(most_tensors(*fault.evidence, fault.process().pid).has_value());
  return std::nullopt;
}

const Rule kRule(Rule::Rank::kGarbage, explain);

}  // namespace

std::optional<int64_t> most_tensors(const Evidence& evidence, int pid) {
  std::optional<int64_t> most;
  for (const Moment& moment : evidence.moments) {
    for (const Account& account : moment.accounts) {
      if (account.tensors && evidence.processes[account.process].pid == pid)
        most = std::max(most.value_or(0), *account.tensors);
    }
  }
  return most;
}

Explanation undisposed(const Evidence& evidence, ProcessId process, Seconds collected) {
  const bool has_torchsharp = most_tensors(evidence, evidence.processes[process].pid).has_value();
  return {
      "undisposed", "behind .NET objects that were not disposed",
      fmt::format("Nothing refers to these objects, but they are too small to make the collector "
                  "run. One collection that memwhy asked for, after {}, freed those that there "
                  "were; they still count here.",
                  duration_text(collected)),
      fmt::format("{} `memwhy exec` keeps it flat with no code change.",
                  has_torchsharp
                      ? "Begin the loop's body with `using var scope = torch.NewDisposeScope();`, "
                        "or declare each tensor with `using`. One MoveToOuterDisposeScope() too "
                        "many leaves a tensor in no scope, and then it needs a Dispose()."
                      : "Declare what this method returns with `using`, or call Dispose() on it."),
      false};
}

}  // namespace memwhy
