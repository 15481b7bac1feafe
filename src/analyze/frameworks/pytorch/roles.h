// What each of PyTorch's tensors at a peak is for, and what would make do with fewer.
#pragma once

#include <vector>

#include "analyze/peak/advice.h"

namespace memwhy {

// What the job was doing, by the innermost frame of a stack that tells.
enum class Activity : uint8_t {
  kUnknown,
  kBuilding,
  kForward,
  kBackward,
  kOptimizing,
  kCommunicating
};
Activity activity_of(const Evidence& evidence, StackId stack);

bool is_tensor(const Evidence& evidence, const BlockGroup& group);

// A node of an autograd graph. AutogradMeta alone is not one: any tensor with a gradient has it.
bool is_graph_node(const Hop& hop);
bool is_in_graph(const Piece& piece);  // Its path passes such a node.

void assign_pytorch_roles(const Evidence& evidence, std::vector<Piece>& pieces);
std::vector<Remedy> pytorch_remedies(const PeakFacts& facts);

}  // namespace memwhy
