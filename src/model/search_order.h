// What the search policy asks of one search.
#pragma once

#include <set>

#include "model/units.h"

namespace memwhy {

struct SearchOrder {
  ProcessId process = 0;
  std::set<StackId> stacks;  // With none, it is for a census alone.
  std::set<StackId> pools;   // Those of them whose blocks a library divides.
};

}  // namespace memwhy
