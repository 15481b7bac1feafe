// Reads a variable that the job may bind anew at any moment, as in `history = history + [row]`.
#pragma once

#include <functional>

#include "collect/graph/graph.h"
#include "collect/graph/python/python.h"

namespace memwhy::graph {

// A frame's variable, an attribute or a dict's value.
bool is_variable(const Node& owner, Slot slot);

// What the variable refers to now, or else the `listed` object. Its last reading stays in the
// cache.
//
// Python gives a dead object's address to the next one at once, so the object is read between two
// readings of the variable. That may have come back to the same address meanwhile, so the object
// must also look the same twice. A new value that `is_taken` is passed over, as the walk knows its
// address as another object's.
Address current_value(Python& python, const Node& owner, const Reference& listed,
                      const std::function<bool(Address)>& is_taken);

}  // namespace memwhy::graph
