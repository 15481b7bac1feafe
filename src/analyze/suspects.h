// Finds the lines whose live memory keeps growing.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "analyze/growth/growth.h"
#include "analyze/history.h"

namespace memwhy {

struct Suspect {
  struct TrackGrowth {
    const Track* track;
    Bytes grew;
  };

  ProcessId process = 0;
  Growth growth;
  std::vector<TrackGrowth> shares;  // The tracks that grew, largest first. Never empty.

  // Set if nothing more was allocated, and the pages of old blocks are being touched for the
  // first time. It is the size at which that must end.
  std::optional<Bytes> fills_up_to;

  bool is_pool = false;                // A known library's, whichever lines enlarged it.
  bool is_spread = false;              // Over many lines, none of which grows by itself.
  bool is_made_ahead = false;          // By a library's thread, after the call that asked for it.
  std::optional<int64_t> steps_ended;  // By the end of the growth, if steps are counted.
  Conditions conditions;               // Of the growth model.

  [[nodiscard]] bool grows() const { return growth.trend == Trend::kGrows; }
  [[nodiscard]] bool has_stopped() const { return growth.trend <= Trend::kLevelledOff; }
  [[nodiscard]] const Track& largest() const { return *shares.front().track; }
  // An early search may have sought only minor stacks of the line, and not the one that grows.
  [[nodiscard]] bool was_sought_by(const Search& search) const;
  // Its stacks do not show the line that asked for the memory.
  [[nodiscard]] bool hides_its_line() const {
    return is_pool || is_made_ahead || largest().is_filled_later;
  }
  // Any private mapping may be the pool of a library that is not known.
  [[nodiscard]] bool may_be_pool() const {
    return is_pool || largest().kind == BlockKind::kAnonymousMapping;
  }
};

// `shortest` is how long growth must have lasted. The supervisor looks earlier than a verdict may.
// `dismissed` gets the lines that were large enough to judge, and did not grow.
std::vector<Suspect> find_suspects(const History& history,
                                   Seconds shortest = GrowthCriteria{}.shortest,
                                   Dismissals* dismissed = nullptr);

// The names of the Python functions on its stacks that a model's call leads through.
std::set<std::string> functions_in_pass(const Evidence& evidence, const Suspect& suspect);

}  // namespace memwhy
