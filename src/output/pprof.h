#pragma once

#include <string>

#include "analyze/finding.h"

namespace memwhy {

// A profile.proto message, not yet compressed. Its sample types are the report's peak, the
// findings' growth, and each GPU's peak.
std::string pprof_report(const Evidence& evidence, const Diagnosis& diagnosis);

// By its first bytes, once they are uncompressed.
bool is_pprof_report(const std::string& start);

}  // namespace memwhy
