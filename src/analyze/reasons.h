// What the diagnosis compared on the way to each conclusion. `report --explain` prints it.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "model/evidence.h"

namespace memwhy {

enum class Unit : uint8_t { kBytes, kBytesPerSecond, kSeconds, kShare, kCount };

struct Condition {
  enum class Form : uint8_t { kYesOrNo, kMeasurement, kAtLeast, kAtMost, kAbove };

  std::string_view what;  // A literal.
  Form form = Form::kYesOrNo;
  bool is_met = true;
  Unit unit = Unit::kCount;
  double measured = 0;
  double threshold = 0;
};

// Makes comparisons, and remembers them. A decision that goes through it cannot differ from what
// `--explain` says of it:
//
//     if (!conditions.at_least("calls running at once", Unit::kCount, calls, 16)) return;
//
// is printed as
//
//     no   calls running at once: 3 (needs at least 16)
class Conditions {
 public:
  bool holds(std::string_view what, bool is_met) {
    return add({what, Condition::Form::kYesOrNo, is_met});
  }
  bool at_least(std::string_view what, Unit unit, double measured, double threshold) {
    return add({what, Condition::Form::kAtLeast, measured >= threshold, unit, measured, threshold});
  }
  bool at_most(std::string_view what, Unit unit, double measured, double threshold) {
    return add({what, Condition::Form::kAtMost, measured <= threshold, unit, measured, threshold});
  }
  bool above(std::string_view what, Unit unit, double measured, double threshold) {
    return add({what, Condition::Form::kAbove, measured > threshold, unit, measured, threshold});
  }

  // A figure that helps to read the comparisons, and decides nothing.
  void note(std::string_view what, Unit unit, double measured) {
    add({what, Condition::Form::kMeasurement, true, unit, measured});
  }

  [[nodiscard]] const std::vector<Condition>& all() const { return all_; }

  // Comparing stops at the first that fails, so the attempt with more of them came closer.
  [[nodiscard]] bool went_further_than(const Conditions& other) const {
    return all_.size() > other.all_.size();
  }

 private:
  bool add(const Condition& condition) { return all_.emplace_back(condition).is_met; }

  std::vector<Condition> all_;
};

struct RuleResult {
  std::string_view rule;
  bool applies = false;
  Conditions conditions;
};

// Of one finding or note. Any part can be empty.
struct Reasons {
  Conditions detection;                  // Why it is reported at all.
  Conditions holder;                     // Why a holder is named, or none.
  std::vector<RuleResult> rules;         // In their order. The first that applies gave the cause.
  std::vector<RuleResult> known_faults;  // Those that came near. Only the last can have applied.
  Conditions severity;                   // Why it is a finding, or only a note.
};

// Something that was looked at and is not reported.
struct Dismissal {
  std::string_view subject;  // A literal.
  Conditions conditions;
  std::optional<int> pid;
  std::optional<Frame> site;
  std::optional<Bytes> highest;  // Set for a line.

  // Of many processes, it keeps the one that came closest to being reported.
  void consider(int candidate, const Conditions& its_conditions) {
    if (!its_conditions.went_further_than(conditions)) return;
    pid = candidate;
    conditions = its_conditions;
  }
};
using Dismissals = std::vector<Dismissal>;

}  // namespace memwhy
