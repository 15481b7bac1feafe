// A rule recognises one reason why a line's memory grows. To add one, define a Rule in any file of
// the diagnosis; docs/adding-a-cause.md works through an example. Rules go by what memory and
// objects show, never by the names that the job chose.
#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "analyze/cause.h"
#include "analyze/leaks.h"
#include "analyze/reasons.h"

namespace memwhy {

// The first rule that applies gives the cause. Rules are tried by priority, lowest first, and then
// by name, so the order never depends on linking. The more specific come first:
//
//     100  it stopped, or it must stop         500  what the holder's items are
//     200  it is garbage, or behind .NET       700  what kind of container holds it
//     300  what the blocks are a part of       800  anything that is held, or is not
//     400  a package's globals
//
// The test `Rules.AreTriedInThisOrder` has the whole list, and `report --explain` prints it.
class Rule {
 public:
  using Test = std::optional<Explanation> (*)(const Leak&, Conditions&);

  // Each adds the rule to `all()`, so it must be a constant at namespace scope.
  Rule(int priority, std::string_view name, Test test);
  Rule(const Rule&) = delete;
  Rule& operator=(const Rule&) = delete;

  // In the order in which they are tried.
  static const std::vector<const Rule*>& all();

  [[nodiscard]] std::optional<Explanation> apply(const Leak& leak, Conditions& conditions) const;

  const int priority;
  const std::string_view name;

 private:
  Test test_ = nullptr;
};

// `unknown` if no rule and no known fault applies. It adds what each of those said to `reasons`.
Explanation explain_leak(const Leak& leak, Reasons& reasons);

// If a package keeps or loses the memory, the job cannot follow advice that is meant for whoever
// wrote that code. This puts advice for the package's user in its place.
Explanation for_whoever_owns_it(const Leak& leak, Explanation explanation);

// The share of a leak's bytes that must show a sign for a rule to go by it.
inline constexpr double kMost = 0.5;

bool has_holder(const Leak& leak, Conditions& conditions);

// Whether it has a holder, and most of its bytes are reached through such an object.
bool is_mostly_through(const Leak& leak, Conditions& conditions, std::string_view what,
                       const std::function<bool(const Hop&)>& matches);

}  // namespace memwhy
