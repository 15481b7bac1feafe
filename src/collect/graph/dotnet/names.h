// What a C# programmer would call a reference, an object's class, and so a hop.
#pragma once

#include "collect/graph/dotnet/roots.h"
#include "collect/graph/namer.h"

namespace memwhy::graph {

class ManagedNames final : public Namer {
 public:
  ManagedNames(ManagedWalk& walk, const Methods& methods) : walk_(walk), methods_(methods) {}

  void describe(const Node& node, Hop& hop) override;
  void name_link(const Node& parent, bool holds_attributes, const Node& child, Slot slot,
                 bool may_quote, Hop& hop) override;
  std::string function_of(const Node& frame) override;
  uint64_t bytes_viewed_by(const Node& node, Block block) override;

 private:
  std::optional<int64_t> length_of(Address object);
  std::string field_name(const Node& parent, uint32_t offset);

  ManagedWalk& walk_;
  const Methods& methods_;
};

}  // namespace memwhy::graph
