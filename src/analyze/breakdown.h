// Memory by stack and by line, for the views.
#pragma once

#include <map>
#include <string>

#include "analyze/finding.h"
#include "analyze/history.h"

namespace memwhy {

using StackSizes = std::map<StackId, Bytes>;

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
