#pragma once

#include <string>

#include "analyze/finding.h"

namespace memwhy {

// A source file, with each line's live, peak and growing bytes. Throws std::runtime_error if the
// file cannot be read, or is not in the recording.
std::string lines_report(const Evidence& evidence, const Diagnosis& diagnosis,
                         const std::string& file);

}  // namespace memwhy
