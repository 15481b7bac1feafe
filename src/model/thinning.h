// Keeps a run of any length to a bounded number of periods, without losing its highs and lows.
#pragma once

#include <cstddef>
#include <vector>

#include "model/evidence.h"

namespace memwhy {

inline constexpr size_t kMostPeriods = 640;
inline constexpr size_t kFewestPeriods = 80;
inline constexpr size_t kMostRows = 500'000;  // Of usage and deaths. An account counts for three.

// The whole tree's ledger.
Ledger ledger_of(const Period& period);

inline bool is_merged(const std::vector<Period>& periods, size_t at) {
  return at + 1 < periods.size() && periods[at + 1].id != periods[at].id + 1;
}

// Sorts the deaths of the period with this id, and joins those of like age.
void group_by_age(std::vector<Death>& deaths, int64_t period);

// The result has the first's id, and the ledger of whichever was higher.
Period merge(const Period& first, const Period& second);

// Merges neighbours once there are too many periods or rows. Recent periods stay short, so that a
// leak which began a minute ago shows after a week.
void thin(std::vector<Period>& periods);

}  // namespace memwhy
