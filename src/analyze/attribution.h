// Chooses a growing line's holders. Each sampled block votes for the object that a search reached
// it by, and objects that are only beside the leak are then struck out.
#pragma once

#include <deque>
#include <vector>

#include "analyze/leaks.h"

namespace memwhy {

// One leak for each holder, or one with none.
std::vector<Leak> attribute(const History& history, const Suspect& suspect,
                            const std::deque<Paths>& searches,
                            const std::deque<Paths>& peak_searches);

}  // namespace memwhy
