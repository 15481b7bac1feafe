// To the probe, a region of a library's pool is one block. Where the pool's own tables can be read,
// this divides it into the blocks that are in use and the rest, which is idle.
#pragma once

#include <map>
#include <vector>

#include "collect/graph/targets.h"

namespace memwhy::graph {

struct DividedSamples {
  std::vector<Sample> samples;    // With some of the blocks in use in place of each such region.
  std::map<StackId, Bytes> idle;  // Resident, for each stack that has such a region.
};

// `arenas` are those of TensorFlow's and ONNX Runtime's kind that are known.
DividedSamples divide_pools(std::vector<Sample> samples, Memory& memory, const NativeHeap& heap,
                            std::span<const Block> arenas);

}  // namespace memwhy::graph
