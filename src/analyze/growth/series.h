// A quantity over time.
#pragma once

#include <cstddef>
#include <vector>

#include "model/units.h"

namespace memwhy {

// A stretch of time that begins where the one before it ends.
struct Window {
  Seconds end = 0;
  Bytes low = 0;
  Bytes high = 0;
  Bytes fresh = 0;  // Newly allocated in it, whether or not the level rose.
  Bytes last = low;
};
using Series = std::vector<Window>;

// Bytes of a series, with the windows in which they came and went.
struct Freed {
  size_t born = 0;
  size_t died = 0;
  Bytes bytes = 0;
};

}  // namespace memwhy
