#include "collect/graph/dotnet/torchsharp.h"

namespace memwhy::graph::torchsharp {

ScopeCounts count_scopes(ManagedWalk& walk) {
  const auto read = [&walk](Address object, std::string_view field) -> uint64_t {
    const auto address =
        walk.is_object(object) ? walk.classes().field_of(object, field) : std::nullopt;
    return address ? walk.memory().load(*address) : 0;
  };
  ScopeCounts counts;
  for (const Address manager : walk.scope_managers()) {
    const Address tensors = read(read(manager, "StatisticsInstance"), "TensorStatistics");
    const auto count = [&](std::string_view field) {
      return static_cast<int64_t>(read(tensors, field) % (1ULL << 48));
    };
    if (tensors == 0) continue;
    counts = {counts.made_outside.value_or(0) + count("CreatedOutsideScopeCount"),
              counts.detached.value_or(0) + count("DetachedFromScopeCount")};
  }
  return counts;
}

}  // namespace memwhy::graph::torchsharp
