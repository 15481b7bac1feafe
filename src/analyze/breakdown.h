// Memory by stack and by line, for the views.
#pragma once

#include <map>
#include <string>

#include "analyze/finding.h"
#include "analyze/history.h"

namespace memwhy {

using StackSizes = std::map<StackId, Bytes>;

// The period in which most memory was in use.
class Peak {
 public:
  explicit Peak(const History& history);  // It must have a period.

  [[nodiscard]] size_t period() const { return period_; }
  [[nodiscard]] Bytes of(const Track& track) const;

 private:
  size_t period_;
  bool is_merged_;
};

StackSizes sizes_at_peak(const Evidence& evidence);
StackSizes growth_by_stack(const Diagnosis& diagnosis);

struct LineSizes {
  Bytes live = 0;  // At the end, before teardown.
  Bytes peak = 0;
  Bytes growing = 0;
};

// A block counts for the innermost line of `file` on its stack.
std::map<int, LineSizes> sizes_by_line(const Evidence& evidence, const Diagnosis& diagnosis,
                                       const std::string& file);

}  // namespace memwhy
