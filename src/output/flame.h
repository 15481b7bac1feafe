#pragma once

#include <vector>

#include "analyze/breakdown.h"

namespace memwhy {

// A caller precedes its callees, and the first is the root, which has no frame.
struct FlameNode {
  size_t caller = 0;
  const Frame* frame = nullptr;
  Bytes bytes = 0;  // With its callees'.
};

// The tree of stacks, without branches that are too thin to see.
std::vector<FlameNode> flame_graph(const Evidence& evidence, const StackSizes& sizes);

}  // namespace memwhy
