#pragma once

#include "diagnosis/finding.h"
#include "evidence/evidence.h"

namespace memwhy {

// Pure: the same evidence always gives the same diagnosis.
Diagnosis diagnose(const Evidence& evidence);

}  // namespace memwhy
