// What an answer asks of a runtime, to say what a person would call each hop.
#pragma once

#include <string>

#include "collect/graph/graph.h"
#include "model/holders.h"

namespace memwhy::graph {

class Namer {
 public:
  virtual ~Namer() = default;

  // It sets the type, with its bases, the length and the capacity.
  virtual void describe(const Node& node, Hop& hop) = 0;

  // It reads the link again, to set the hop's link and label. Of the job's data, a label has only
  // words from its source, and a key that is a number or a shape if `may_quote`.
  virtual void name_link(const Node& parent, bool holds_attributes, const Node& child, Slot slot,
                         bool may_quote, Hop& hop) = 0;

  virtual std::string function_of(const Node& frame) = 0;

  // How much of its buffer a view shows, times the number of views that share it. 0 if unknown.
  virtual uint64_t bytes_viewed_by(const Node& node, Block block) = 0;
  // Of Polars.
  virtual double share_viewed_by_column(const Node& /*node*/) { return 0; }
  // The same for a native block that may be one of Arrow's arrays, as a share of its buffers.
  virtual double share_viewed_by(const Node& /*node*/) { return 0; }

  // Whether it is the dict in which the interpreter keeps each interned string under itself.
  virtual bool has_interned_strings(const Node& /*node*/) { return false; }
};

}  // namespace memwhy::graph
