// Gives a search the blocks to look for, on its own thread and as they are when it begins.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "collect/graph/targets.h"
#include "collect/shared_tables.h"

namespace memwhy {

struct SampleSource {
  SharedTables tables;
  std::map<uint32_t, StackId> stacks;  // Those that are wanted, by the process's own numbers.
  std::set<StackId> pools;

  // Their live samples, or a choice of them.
  std::vector<graph::Sample> operator()() const;
};

}  // namespace memwhy
