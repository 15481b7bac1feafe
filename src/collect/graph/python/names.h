// What a person would call a reference, an object's type, and so a hop.
#pragma once

#include "collect/graph/graph.h"
#include "collect/graph/python/python.h"
#include "model/holders.h"

namespace memwhy::graph {

class Names {
 public:
  explicit Names(Python& python) : python_(python) {}

  // It sets the type, with its bases, the length and the capacity.
  void describe(const Node& node, Hop& hop);

  // It reads the link again, to set the hop's link and label. Of the job's data, a label has only
  // words from its source, and a key that is a number or a shape if `may_quote`.
  void name_link(const Node& parent, bool holds_attributes, const Node& child, Slot slot,
                 bool may_quote, Hop& hop);

  std::string function_of(const Node& frame);

  // How much of its buffer a view shows, times the number of views that share it. 0 if unknown.
  uint64_t bytes_viewed_by(const Node& node);
  // Of Polars.
  double share_viewed_by_column(const Node& node);
  // The same for a native block that may be one of Arrow's arrays, as a share of its buffers.
  double share_viewed_by(const Node& node);

  // Whether it is the dict in which the interpreter keeps each interned string under itself.
  bool has_interned_strings(const Node& node);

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
