#include "diagnosis/causes/rule.h"

#include <tuple>
#include <utility>

namespace memwhy {
namespace {

constinit const Rule* g_rules = nullptr;

Explanation unknown(const Fault& fault) {
  Explanation explanation{"unknown", "in live blocks",
                          "Blocks from this line are born all through the run, and stay. "};
  const auto say = [&](const char* evidence, const char* advice) {
    explanation.evidence += evidence;
    explanation.advice = advice;
    return explanation;
  };
  if (fault.process().runs_dotnet() && fault.reach != Reach::kScattered) {
    return say(
        "memwhy could not tell whether .NET objects hold them.",
        "Declare what this method returns with `using`, or call Dispose() on it. If GC.Collect() "
        "does not free them, something still refers to them.");
  }
  if (fault.process().python_version == 0 && !fault.process().runs_dotnet()) {
    return say("memwhy can search for holders only in Python and .NET.",
               "Check that each is freed, or dropped from its container. LeakSanitizer tells which "
               "of the two is missing.");
  }
  switch (fault.reach) {
    case Reach::kCutShort:
      return say("The search for their holder ran out of its time or memory.",
                 "Let the job run for ten minutes, as a long run earns longer searches. Or load "
                 "less data, so that there are fewer objects.");
    case Reach::kScattered:
    case Reach::kUnreached:
      return say("No one object holds a large part of them.",
                 "Follow where this line's results go; the JSON report has the full stack.");
    default: return say("No search for their holder ran in time.", "Let the job run for longer.");
  }
}

}  // namespace

Rule::Rule(Rank rank, Test test) noexcept
    : rank_(rank), test_(test), next_(std::exchange(g_rules, this)) {}

Explanation Rule::explain(const Fault& fault) {
  // Within a rank the cause's name decides, so that the order of linking does not.
  std::optional<std::pair<Rank, Explanation>> best;
  for (const Rule* rule = g_rules; rule != nullptr; rule = rule->next_) {
    const std::optional<Explanation> found = rule->test_(fault);
    if (found && (!best || std::tie(rule->rank_, found->cause) <
                               std::tie(best->first, best->second.cause))) {
      best = {rule->rank_, *found};
    }
  }
  return best ? best->second : unknown(fault);
}

}  // namespace memwhy
