// Keeps a run of any length to a bounded number of moments, without losing its highs and lows.
#pragma once

#include <cstddef>
#include <vector>

#include "model/evidence.h"

namespace memwhy {

inline constexpr size_t kMostMoments = 640;
inline constexpr size_t kFewestMoments = 80;
inline constexpr size_t kMostRows = 500'000;  // Of usage. An account counts for three.

// The whole tree's ledger.
Ledger ledger_of(const Moment& moment);

inline bool is_merged(const std::vector<Moment>& moments, size_t at) {
  return at + 1 < moments.size() && moments[at + 1].id != moments[at].id + 1;
}

// The result has the first's id, and the ledger of whichever was higher.
Moment merge(const Moment& first, const Moment& second);

// Merges neighbours once there are too many moments or rows. Recent moments stay short, so that a
// leak which began a minute ago shows after a week.
void thin(std::vector<Moment>& moments);

}  // namespace memwhy
