#include "analyze/causes/rule.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "analyze/causes/known.h"
#include "analyze/frameworks/framework.h"

namespace memwhy {
namespace {

// A local static, as rules in other files may be constructed before this file's globals.
std::vector<const Rule*>& registry() {
  static std::vector<const Rule*> rules;
  return rules;
}

void add_in_order(const Rule* rule) {
  const auto place = [](const Rule* one) { return std::pair(one->priority, one->name); };
  registry().insert(std::ranges::upper_bound(registry(), place(rule), {}, place), rule);
}

Remark after_search(const Leak& leak) {
  constexpr char kFollow[] =
      "Follow where this line's results go; the JSON report has the full stack.";
  if (leak.reach == Reach::kScattered || leak.reach == Reach::kUnreached)
    return {"No one object holds a large part of them.", kFollow};
  const SearchOutcome outcome =
      leak.search != nullptr ? leak.search->outcome : SearchOutcome::kComplete;
  const auto reason = why_incomplete(outcome);
  constexpr char kMoreRoom[] = "Run it once with a higher limit, or with less data.";
  if (!reason) {
    const bool ran_out = leak.evidence->run.exit.value_or(Exit{}).out_of_memory;
    return {"No search for their holder ran in time.",
            ran_out ? kMoreRoom : "Let the job run for longer."};
  }
  return {fmt::format("Their holder is not known, as {}.", *reason),
          outcome == SearchOutcome::kOutOfMemory ? kMoreRoom : kFollow};
}

Explanation unknown(const Leak& leak) {
  const auto [evidence, advice] =
      runtime_of(leak.process()).on_unknown_holder(leak).value_or(after_search(leak));
  return {cause::kUnknown, Variant("live-blocks"), "in live blocks",
          "Blocks from this line keep being born, and stay. " + evidence, advice};
}

}  // namespace

Rule::Rule(int priority, std::string_view name, Test test)
    : priority(priority), name(name), test_(test) {
  add_in_order(this);
}

const std::vector<const Rule*>& Rule::all() { return registry(); }

std::optional<Explanation> Rule::apply(const Leak& leak, Conditions& conditions) const {
  return test_(leak, conditions);
}

Explanation explain_leak(const Leak& leak, Reasons& reasons) {
  // The rules after the winner are tried too, so that `--explain` can show a close call.
  std::optional<Explanation> first;
  for (const Rule* rule : Rule::all()) {
    RuleResult& result = reasons.rules.emplace_back(RuleResult{rule->name});
    std::optional<Explanation> found = rule->apply(leak, result.conditions);
    result.applies = found.has_value();
    if (!first) first = std::move(found);
  }
  return with_known_fault(leak, first ? *first : unknown(leak), reasons.known_faults);
}

bool has_holder(const Leak& leak, Conditions& conditions) {
  return conditions.holds("a holder was found", leak.holder.has_value());
}

bool is_mostly_through(const Leak& leak, Conditions& conditions, std::string_view what,
                       const std::function<bool(const Hop&)>& matches) {
  return has_holder(leak, conditions) &&
         conditions.at_least(what, Unit::kShare, leak.holder->share_through(matches), kMost);
}

}  // namespace memwhy
