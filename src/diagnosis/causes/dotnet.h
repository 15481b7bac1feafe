#pragma once

#include "diagnosis/finding.h"

namespace memwhy {

// The most live tensors that TorchSharp counted. Empty without TorchSharp.
std::optional<int64_t> most_tensors(const Evidence& evidence, int pid);

// For native memory whose .NET wrappers are garbage. `collected` is when a search showed that.
Explanation undisposed(const Evidence& evidence, ProcessId process, Seconds collected);

}  // namespace memwhy
