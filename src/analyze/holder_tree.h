// Arranges a census by what each object retains: the memory that dropping it would free.
#pragma once

#include <string>
#include <vector>

#include "model/evidence.h"

namespace memwhy {

// A parent precedes its children, which come largest first. The first is the root, with no name.
struct HolderNode {
  size_t parent = 0;
  std::string name;    // "trainer.history"
  std::string detail;  // "list, 1,200 items"
  // Another holder of the same memory. Such a node hangs below whatever holds both.
  std::string shared_with;
  Bytes bytes = 0;  // With its children's.
};

std::vector<HolderNode> holder_tree(const Search& census);

// That of the process which held most, at its latest. Null if there is none.
const Search* largest_census(const Evidence& evidence);

}  // namespace memwhy
