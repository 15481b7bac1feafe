// What the files about .NET and TorchSharp share.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "analyze/finding.h"
#include "analyze/history.h"
#include "analyze/leaks.h"

namespace memwhy {

struct PeakFacts;

inline constexpr Cause kUndisposed("undisposed");

inline constexpr char kOpenScope[] =
    "Begin the loop's body with `using var scope = torch.NewDisposeScope();`";
inline constexpr char kCollectBetweenSteps[] =
    "GC.Collect() every ten steps or so, between two steps, while no other thread uses TorchSharp";

// The most live tensors that TorchSharp counted. Empty without TorchSharp.
std::optional<int64_t> most_tensors(const Evidence& evidence, int pid);

// For native memory whose .NET wrappers this search found to be garbage.
Explanation undisposed(const Evidence& evidence, const Search& search);
// The same for tensors, by how they came to be in no scope. Empty if TorchSharp does not count
// that.
std::optional<Explanation> outside_scopes(const Evidence& evidence, const Search& search);
std::string only_dead_objects(const Search& search);

bool makes_scalar(const Frame& frame);
bool is_of_optimizer(const Frame& frame);
// Most of it was allocated by one, and not by the job's code that it called.
bool is_optimizer_state(const Leak& leak);

std::map<StackId, StackId> lines_lost_to_optimising(const Evidence& evidence);

std::vector<Remedy> torchsharp_remedies(const PeakFacts& facts);

void check_dotnet(const History& history, Findings& findings, Dismissals& dismissed);

}  // namespace memwhy
