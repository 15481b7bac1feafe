// What the search knows of TorchSharp's dispose scopes.
#pragma once

#include <string_view>

#include "collect/graph/dotnet/walk.h"
#include "model/holders.h"

namespace memwhy::graph::torchsharp {

inline constexpr std::string_view kScope = "TorchSharp.DisposeScope";
inline constexpr std::string_view kSetOfScope = "System.Collections.Generic.HashSet<IDisposable>";
inline constexpr std::string_view kScopeManager = "TorchSharp.DisposeScopeManager";
inline constexpr std::string_view kScopeOfTensor = "OwningDisposeScope";  // A field.

// Once the live objects have been walked.
ScopeCounts count_scopes(ManagedWalk& walk);

}  // namespace memwhy::graph::torchsharp
