#pragma once

#include <string>

#include "analyze/finding.h"

namespace memwhy {

struct DiagnosedRun {
  const Evidence& evidence;
  Diagnosis diagnosis;
};

// `memwhy diff`: what became of each finding.
std::string diff_report(const DiagnosedRun& before, const DiagnosedRun& after);

}  // namespace memwhy
