// A search's result as bytes, for its way from the process that made it to the recorder. Both are
// the same program, so the bytes are trusted and have no version.
#pragma once

#include <string>
#include <string_view>

#include "collect/graph/search.h"

namespace memwhy {

std::string pack(const graph::Result& result);
graph::Result unpack(std::string_view bytes);

}  // namespace memwhy
