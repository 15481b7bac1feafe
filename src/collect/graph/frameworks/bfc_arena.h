// The arena of TensorFlow and of ONNX Runtime, whose BFC stands for best fit with coalescing. It
// takes large regions from malloc, and cuts them into chunks.
#pragma once

#include <vector>

#include "collect/graph/memory/memory.h"

namespace memwhy::graph {

struct Chunk {
  Block block;
  bool is_in_use = false;
};

// Of the regions of the arena that is this object, in order of address. Empty if its table is not
// as expected.
std::vector<Chunk> chunks_of_arena(Memory& memory, Block arena);

}  // namespace memwhy::graph
