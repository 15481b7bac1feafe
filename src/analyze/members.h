// Who has what: the processes of each finding, the peak of each rank, and the use of each GPU.
#pragma once

#include "analyze/finding.h"

namespace memwhy {

// It needs the findings.
void add_members(const Evidence& evidence, Diagnosis& diagnosis);

}  // namespace memwhy
