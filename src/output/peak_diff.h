#pragma once

#include <string>

#include "analyze/finding.h"

namespace memwhy {

// A paragraph for each memory whose peak has changed, by role, module and line. Empty if none has.
std::string compare_peaks(const Diagnosis& before, const Diagnosis& after);

}  // namespace memwhy
