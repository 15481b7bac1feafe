// Joins the diagnoses of one job's nodes. Each has its own clock and limit, so their evidence is
// not joined.
#pragma once

#include <string>
#include <vector>

#include "analyze/finding.h"

namespace memwhy {

class Cluster {
 public:
  // Only the worst node's evidence is kept, so a thousand recordings fit in memory.
  void add(const std::string& recording, Evidence evidence);

  // Of the node that ran out of memory, or will do so first. It needs a call to `add`.
  [[nodiscard]] const Evidence& evidence() const { return worst_evidence_; }
  [[nodiscard]] const std::string& recording() const { return nodes_[worst_].recording; }

  // A leak that several nodes have is one finding. The forecast and the stacks' shares are the
  // worst node's. For one recording, it is that one's diagnosis.
  [[nodiscard]] Diagnosis diagnosis() const;

 private:
  std::vector<Node> nodes_;
  std::vector<Diagnosis> diagnoses_;
  size_t worst_ = 0;
  Evidence worst_evidence_;
};

}  // namespace memwhy
