// What the search policy asks of one holder search.
#pragma once

#include <set>
#include <string>

#include "model/units.h"

namespace memwhy {

struct SearchBudget {
  Seconds work = 0;   // Of processor time.
  Seconds pause = 0;  // By the clock.
  Bytes memory = 0;
};

struct SearchOrder {
  std::set<StackId> stacks;
  std::set<StackId> pools;  // Those of them whose blocks a library divides.
  std::string package;      // Part of the path of the library that allocated them, or empty.
  SearchBudget budget;
};

}  // namespace memwhy
