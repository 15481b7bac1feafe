// What one holder search saw: the paths from the job's variables to sampled blocks.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/protocol/search.h"
#include "model/units.h"

namespace memwhy {

using protocol::Link;
using protocol::SearchOutcome;

// One reference on a path. Paths share their beginnings, so hops form a forest, in which a parent
// precedes its children. Two blocks in `kept[0]` and `kept[1]` make four hops:
//
//     index  parent  link       label     type
//     0              module     __main__
//     1      0       attribute  kept      list
//     2      1       index      0         numpy.ndarray
//     3      1       index      1         numpy.ndarray
struct Hop {
  std::optional<uint32_t> parent;
  Link link = Link::kUnnamed;
  std::string label;
  std::string type;
  std::optional<int64_t> length;
};

struct Target {
  StackId stack = 0;
  std::optional<uint32_t> hop;  // The last on its path. Absent if nothing reached it.
  Bytes size = 0;
  Bytes weight = 0;
  Bytes viewed = 0;  // How much of it arrays or tensors show. 0 if none does.
};

struct Search {
  ProcessId process = 0;
  Seconds time = 0;
  Seconds pause = 0;
  SearchOutcome outcome = SearchOutcome::kFailed;
  bool collector_enabled = true;
  int64_t objects_visited = 0;
  std::vector<Hop> hops;
  std::vector<Target> targets;

  // Only dead .NET objects lead to it.
  [[nodiscard]] bool awaits_finalizer(const Target& target) const {
    return target.hop && hops[*target.hop].link == Link::kFinalizer;
  }
};

}  // namespace memwhy
