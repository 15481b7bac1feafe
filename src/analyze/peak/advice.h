// Chooses what to tell the user to do about a peak.
#pragma once

#include <span>
#include <vector>

#include "analyze/finding.h"
#include "analyze/peak/pieces.h"

namespace memwhy {

struct PeakFacts {
  const History& history;
  const Diagnosis& diagnosis;  // With its findings.
  const Peak& peak;            // With all but its remedies.
  std::span<const Piece> pieces;
  const FailedAllocation* fatal_refusal;  // Null unless the job failed of one in this memory.
  const FailedAllocation* refusal;        // The same, or one that it got over.
};

// At most three. What must be dealt with first comes first, and then what saves most.
std::vector<Remedy> advise(const PeakFacts& facts);

}  // namespace memwhy
