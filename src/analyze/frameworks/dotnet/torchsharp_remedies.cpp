// What makes a TorchSharp job fit.
#include <fmt/format.h>

#include "analyze/frameworks/dotnet/dotnet.h"
#include "analyze/frameworks/pytorch/roles.h"

namespace memwhy {

std::vector<Remedy> torchsharp_remedies(const PeakFacts& facts) {
  const Evidence& evidence = facts.history.evidence;
  const Peak& peak = facts.peak;
  if (facts.pieces.empty() || !evidence.processes[facts.pieces.front().process].runs_dotnet())
    return {};
  Bytes dead = 0;
  Bytes scoped = 0;
  for (const Piece& piece : facts.pieces) {
    if (piece.path.empty()) continue;
    if (piece.path.front()->link == Link::kFinalizer && piece.role != Role::kParameters)
      dead += piece.bytes;
    const auto is_scope = [](const Hop* hop) { return is_a(*hop, "TorchSharp.DisposeScope"); };
    if (piece.role != Role::kParameters && std::ranges::any_of(piece.path, is_scope))
      scoped += piece.bytes;
  }
  const bool trains = std::ranges::any_of(evidence.frames, [](const Frame& frame) {
    return frame.function.starts_with("torch::autograd::Engine::");
  });

  std::vector<Remedy> remedies;
  // Training keeps most of a pass for backward(), whatever is disposed.
  constexpr char kNarrowScopes[] =
      "Begin each forward() with `using var scope = torch.NewDisposeScope();`, and return its "
      "result "
      "with MoveToOuterDisposeScope(). Run inference under torch.no_grad() too, or the graph keeps "
      "them.";
  if (dead > peak.bytes / 3) {
    remedies.push_back(
        {"undisposed",
         fmt::format("{} is in tensors that nothing refers to, and that were not disposed. {}.{}{}",
                     size_text(dead), kOpenScope, trains ? "" : " ", trains ? "" : kNarrowScopes)});
  } else if (scoped > peak.bytes / 3 && !trains) {
    remedies.push_back(
        {"scopes", fmt::format("{} is in tensors that a dispose scope keeps until it ends. {}",
                               size_text(scoped), kNarrowScopes)});
  }
  // Some of PyTorch's name what only Python has.
  for (Remedy& remedy : pytorch_remedies(facts)) {
    if (remedy.kind == "optimizer") {
      remedy.text = fmt::format(
          "The optimizer's state is {}. torch.optim.SGD keeps none, or with "
          "momentum one value for each parameter.",
          size_text(peak.roles.of(Role::kOptimizerState)));
    } else if (remedy.kind == "floor") {
      remedy.text =
          "No batch will fit, as the parameters, their gradients and the optimizer's state "
          "take it all. Train fewer of them, or use torch.optim.SGD, or get more memory.";
    }
    if (remedy.kind != "copy") remedies.push_back(std::move(remedy));
  }
  return remedies;
}

}  // namespace memwhy
