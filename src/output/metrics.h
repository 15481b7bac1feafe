#pragma once

#include <string>

#include "analyze/finding.h"

namespace memwhy {

// In Prometheus' text format. However large the job, there are about a hundred series at most.
std::string metrics_report(const Evidence& evidence, const Diagnosis& diagnosis);

}  // namespace memwhy
