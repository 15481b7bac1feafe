// The package that keeps or loses a leak's memory, where that is not the job's own code.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/evidence.h"

namespace memwhy {

struct KnownFault;
struct Leak;
struct Track;

struct Culprit {
  Package package;
  std::string function;    // Its innermost one on the stack that does more than allocate, if any.
  bool is_holder = false;  // The memory is in its globals, or in a private part of its object.
  std::string owner;       // That object, as the job spells it.
  bool is_guess = false;   // It only had the chance to lose the memory.
  std::optional<Package> user;  // Another, whose object has that owner as a part.
  std::string view;             // An attribute of its objects that is a slice: "PCA.components_".
  bool has_views_in_holder = false;  // The holder is one table of its, whose parts are slices.
};

// Of a leak that has its holder, if there is one.
std::optional<Culprit> find_culprit(const Leak& leak);

// The leak's largest stack, or a large one that has the frames of its known fault.
const Track& telling_track(const Leak& leak, const KnownFault* known);

// The frames of that package on that stack give the function.
Culprit culprit_in(const Leak& leak, const Package& package, const KnownFault* known = nullptr);

// Whether the blocks are those of Python's own objects or of arrays, which any extension that was
// given them can have failed to release.
bool is_in_values(const Leak& leak);

// The packages with native code that may have been given the leak's objects, in order of name.
// Those that only other packages were seen to use are left out, if any remains.
std::vector<Package> suspected_extensions(const Leak& leak);

}  // namespace memwhy
