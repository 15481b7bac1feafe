// A cause is a rule over one fault. To add one, add a file to this folder that defines a Rule.
// Rules go by what memory and objects show, never by the names that the job chose.
#pragma once

#include <optional>

#include "diagnosis/faults.h"
#include "diagnosis/finding.h"

namespace memwhy {

// The share of a fault's bytes that must show a sign for a rule to go by it.
inline constexpr double kMost = 0.5;

class Rule {
 public:
  // The first rule that applies wins, so the more specific come first.
  enum class Rank : uint8_t { kNature, kGarbage, kContents, kLibrary, kContainer, kGeneral };
  using Test = std::optional<Explanation> (*)(const Fault&);

  Rule(Rank rank, Test test) noexcept;

  // `unknown` where no rule applies.
  static Explanation explain(const Fault& fault);

 private:
  Rank rank_;
  Test test_;
  const Rule* next_;
};

}  // namespace memwhy
