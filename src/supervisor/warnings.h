// Chooses the findings to warn of while the job runs: each once, when it is sure enough. No I/O.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "diagnosis/finding.h"

namespace memwhy {

class Warnings {
 public:
  std::vector<const Finding*> due(const Diagnosis& diagnosis, Seconds now);

 private:
  struct Seen {
    Seconds first = 0;
    bool warned = false;
  };
  std::map<std::string, Seen> seen_;  // By line and by holder, as either may change.
};

}  // namespace memwhy
