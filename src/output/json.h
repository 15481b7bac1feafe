#pragma once

#include <string>

#include "analyze/finding.h"

namespace memwhy {

// Its keys are a contract: add to them, and never change one.
std::string json_report(const Evidence& evidence, const Diagnosis& diagnosis);

}  // namespace memwhy
