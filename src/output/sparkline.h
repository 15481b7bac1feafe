#pragma once

#include <functional>
#include <string>

#include "model/evidence.h"

namespace memwhy {

// One bar for each of `width` equal parts of the run. A full bar is `highest`.
std::string sparkline(const Evidence& evidence, size_t width, Bytes highest,
                      const std::function<Bytes(const Period&)>& size);

}  // namespace memwhy
