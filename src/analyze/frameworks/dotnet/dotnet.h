// What the files about .NET and TorchSharp share.
#pragma once

#include <cstdint>
#include <optional>

#include "analyze/finding.h"
#include "analyze/history.h"

namespace memwhy {

inline constexpr Cause kUndisposed("undisposed");

// The most live tensors that TorchSharp counted. Empty without TorchSharp.
std::optional<int64_t> most_tensors(const Evidence& evidence, int pid);

// For native memory whose .NET wrappers are garbage. `searched` is when a search showed that.
Explanation undisposed(const Evidence& evidence, ProcessId process, Seconds searched);

void check_dotnet(const History& history, Findings& findings, Dismissals& dismissed);

}  // namespace memwhy
