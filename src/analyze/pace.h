// Puts growth in the job's own terms: "7 MiB per evaluation", "64 KiB per step".
#pragma once

#include <optional>

#include "analyze/finding.h"
#include "analyze/leaks.h"

namespace memwhy {

std::optional<Pace> find_pace(const History& history, const Leak& leak);

// In the process that counted most steps. Nothing if it counted too few.
std::optional<Seconds> seconds_per_step(const Evidence& evidence);

}  // namespace memwhy
