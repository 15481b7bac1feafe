#pragma once

#include "diagnosis/finding.h"

namespace memwhy {

// For native memory whose .NET wrappers are garbage. `collected` is when a search showed that.
Explanation undisposed(const Evidence& evidence, ProcessId process, Seconds collected);

}  // namespace memwhy
