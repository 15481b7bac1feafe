#pragma once

#include <string>

#include "analyze/finding.h"

namespace memwhy {

struct Diagnosed {
  const Evidence& evidence;
  Diagnosis diagnosis;
};

// `memwhy diff`: what became of each finding.
std::string diff_report(const Diagnosed& before, const Diagnosed& after);

}  // namespace memwhy
