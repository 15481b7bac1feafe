// What a person would call a reference in Python, an object's type, and so a hop.
#pragma once

#include "collect/graph/namer.h"
#include "collect/graph/python/python.h"

namespace memwhy::graph {

class Names final : public Namer {
 public:
  explicit Names(Python& python) : python_(python) {}

  void describe(const Node& node, Hop& hop) override;
  void name_link(const Node& parent, bool holds_attributes, const Node& child, Slot slot,
                 bool may_quote, Hop& hop) override;
  std::string function_of(const Node& frame) override;
  uint64_t bytes_viewed_by(const Node& node, Block block) override;
  double share_viewed_by_column(const Node& node) override;
  double share_viewed_by(const Node& node) override;
  bool has_interned_strings(const Node& node) override;

 private:
  const std::string& type_name(const Type& type);
  Address key_of(const Node& dict, const Node& child, uint32_t index);
  std::string field_name(const Node& parent, const Node& child, uint32_t offset);
  std::optional<std::string> numbers_in(Address key, int depth);
  bool is_source_word(Address string);

  Python& python_;
  std::unordered_map<const Type*, std::string> type_names_;
};

}  // namespace memwhy::graph
