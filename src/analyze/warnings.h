// Chooses the findings to warn of while the job runs: each once, when it is sure enough. In
// the end it says what came of each. No I/O.
#pragma once

#include <vector>

#include "analyze/finding.h"
#include "analyze/history.h"
#include "analyze/identity.h"

namespace memwhy {

class Warnings {
 public:
  std::vector<const Finding*> due(const Diagnosis& diagnosis, Seconds now);

 private:
  struct Seen {
    Identity identity;
    Seconds first = 0;
    bool warned = false;
  };
  std::vector<Seen> seen_;  // The last diagnosis's findings, and all that were warned of.
};

// What the recording keeps of a warning.
Warning record_of(const Finding& finding, Seconds now);

std::vector<WarningOutcome> account_for_warnings(const History& history,
                                                 const Diagnosis& diagnosis);

}  // namespace memwhy
