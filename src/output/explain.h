// `memwhy report --explain`: the evidence and the tests behind each conclusion.
#pragma once

#include <cstddef>
#include <string>

#include "analyze/finding.h"

namespace memwhy {

// It is for people, and its wording is not a contract.
std::string explain_report(const Evidence& evidence, const Diagnosis& diagnosis, size_t width);

}  // namespace memwhy
