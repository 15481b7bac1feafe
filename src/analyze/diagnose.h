#pragma once

#include "analyze/finding.h"
#include "model/evidence.h"

namespace memwhy {

// Pure: the same evidence always gives the same diagnosis.
Diagnosis diagnose(const Evidence& evidence);

// The same without its peaks, which a warning has no use for.
Diagnosis diagnose_growth(const Evidence& evidence);

}  // namespace memwhy
