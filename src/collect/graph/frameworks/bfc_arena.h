// The arena of TensorFlow and of ONNX Runtime, whose BFC stands for best fit with coalescing. It
// takes large regions from malloc, and cuts them into chunks.
#pragma once

#include <vector>

#include "collect/graph/memory/memory.h"

namespace memwhy::graph {

struct Chunk {
  Block block;
  uint64_t in_use = 0;  // What was asked for, which can be far less. 0 if it is free.
};

// Of the regions of the arena that is this object, in order of address. Empty if its table is not
// as expected.
std::vector<Chunk> chunks_of_arena(Memory& memory, Block arena);

}  // namespace memwhy::graph
