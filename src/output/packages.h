// What a report says of a package that is at fault.
#pragma once

#include <string>

#include "analyze/finding.h"

namespace memwhy {

// "pandas 1.3.5, in objToJSON". Empty if the finding blames no package.
std::string culprit_text(const Finding& finding);

// What its maintainers need to know, with none of the job's own names. Empty for a known fault.
std::string bug_report(const Finding& finding);

}  // namespace memwhy
