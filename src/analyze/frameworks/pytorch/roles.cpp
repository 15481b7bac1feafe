// A tensor's role follows from the path to it where a search found one, and otherwise from what the
// job was doing when it was made.
#include "analyze/frameworks/pytorch/roles.h"

#include <algorithm>
#include <limits>
#include <map>

#include "analyze/frameworks/dotnet/dotnet.h"
#include "analyze/frameworks/known.h"
#include "analyze/peak/gradients.h"

namespace memwhy {
namespace {

Activity activity_in_torchsharp(const Frame& frame) {
  const std::string& name = frame.function;
  if (name.ends_with(".forward")) return Activity::kForward;
  if (frame.library != "TorchSharp") return Activity::kUnknown;
  if (name.ends_with(".backward")) return Activity::kBackward;
  if (name.ends_with(".call")) return Activity::kForward;
  if (is_of_optimizer(frame)) return Activity::kOptimizing;
  // A layer is made by a function of torch.nn that has its name, and moved by Module.to.
  const bool builds =
      name.starts_with("TorchSharp.torch.nn.") && !has_any(name, {".functional.", ".utils."});
  return builds ? Activity::kBuilding : Activity::kUnknown;
}

Activity activity_in(const Frame& frame) {
  if (frame.language == Language::kDotnet) return activity_in_torchsharp(frame);
  const std::string& name = frame.function;
  if (frame.language == Language::kNative)
    return name.starts_with("torch::autograd::Engine::") ? Activity::kBackward : Activity::kUnknown;
  if (name == "backward" || (name == "grad" && has_any(frame.file, {"/torch/autograd/"})))
    return Activity::kBackward;
  // DDP makes its buckets anew just before the second forward pass.
  if (name == "_pre_forward" && has_any(frame.file, {"/torch/nn/parallel/"}))
    return Activity::kCommunicating;
  // Lightning runs the whole step inside the optimizer's.
  if (name == "_wrapped_call_impl" || name == "training_step" || name == "closure")
    return Activity::kForward;
  if (has_any(frame.file, {"/torch/optim/"}) && name != "__init__" && name != "add_param_group")
    return Activity::kOptimizing;
  const bool builds =
      (has_any(frame.file, {"/torch/nn/modules/"}) && (name == "__init__" || name == "_apply")) ||
      (has_any(frame.file, {"/transformers/models/"}) && name == "__init__") ||
      has_any(frame.file, {"/torch/nn/parameter.py"}) || name == "from_pretrained";
  return builds ? Activity::kBuilding : Activity::kUnknown;
}

std::optional<Role> role_by_path(const Piece& piece) {
  if (is_in_graph(piece)) return std::nullopt;
  const std::vector<const Hop*>& path = piece.path;
  for (size_t at = 0; at < path.size(); ++at) {
    if (at > 0 && (path[at]->label == "state" || path[at]->label == "_state") &&
        mentions(*path[at - 1], "Optimizer"))
      return Role::kOptimizerState;
    if (!is_a(*path[at], "torch.nn.parameter.Parameter") &&
        !is_a(*path[at], "TorchSharp.Modules.Parameter"))
      continue;
    const bool is_direct = at + 1 == path.size() || (path[at + 1]->link == Link::kNative &&
                                                     !mentions(*path[at + 1], "AutogradMeta"));
    if (is_direct) return Role::kParameters;
    // Native types are listed from the block backwards. Only .grad leads so to another tensor.
    if (mentions(*path[at + 1], "c10::TensorImpl torch::autograd::AutogradMeta"))
      return Role::kGradients;
  }
  return std::nullopt;
}

// One process's tensors.
class Tensors {
 public:
  explicit Tensors(const Evidence& evidence) : evidence_(evidence) {}

  void add(Piece& piece) {
    const Activity activity = activity_of(evidence_, piece.stack);
    if (activity == Activity::kForward || activity == Activity::kBackward)
      pass_ended_ = std::max(pass_ended_, piece.last_born);
    if (activity == Activity::kForward) pass_began_ = std::min(pass_began_, piece.first_born);
    tensors_.push_back({&piece, activity, role_by_path(piece), node_of(piece)});
  }

  void assign(Gradients& gradients) {
    for (const auto& [piece, activity, found, node] : tensors_) {
      // The same line of a pass may have made a gradient then and a temporary now, and a stale
      // pointer can lead from a weight to an activation.
      const bool is_from_pass = activity == Activity::kForward || activity == Activity::kBackward;
      piece->role = found && !is_from_pass ? *found : role_by_stack(*piece, activity);
      if (found && activity == Activity::kForward) piece->holder.clear();
      if (piece->role == Role::kParameters) gradients.expect_for(*piece);
      if (found == Role::kGradients && piece->role == Role::kGradients)
        gradients.note_known(*piece);
    }
    std::ranges::stable_sort(tensors_, {}, [](const Tensor& tensor) {
      return std::pair(tensor.by_path != Role::kGradients, tensor.piece->first_born);
    });
    for (const Tensor& tensor : tensors_) {
      if (tensor.activity != Activity::kBackward || tensor.piece->role != Role::kTemporaries)
        continue;
      if (!is_in_flight(tensor)) gradients.split_from(*tensor.piece);
      if (tensor.by_path == Role::kGradients) tensor.piece->holder.clear();
    }
  }

 private:
  struct Tensor {
    Piece* piece;
    Activity activity;
    std::optional<Role> by_path;
    std::string_view node;
  };

  [[nodiscard]] Role role_by_stack(const Piece& piece, Activity activity) const {
    switch (activity) {
      case Activity::kBuilding: return is_buffer(piece) ? Role::kOther : Role::kParameters;
      case Activity::kForward: return Role::kActivations;
      case Activity::kBackward: return is_kept(piece) ? Role::kGradients : Role::kTemporaries;
      case Activity::kOptimizing:
        return is_state(piece) ? Role::kOptimizerState : Role::kTemporaries;
      case Activity::kCommunicating: return Role::kOther;
      case Activity::kUnknown: break;
    }
    // Such as a loss, which is computed outside any module.
    return (is_in_graph(piece) || piece.first_born > pass_began_) && is_computed(piece)
               ? Role::kActivations
               : Role::kOther;
  }

  // Such as the gradient of an input, in a list.
  static bool is_kept(const Piece& piece) {
    return !piece.path.empty() && !role_by_path(piece) && !is_in_graph(piece);
  }

  static bool is_buffer(const Piece& piece) {
    return std::ranges::any_of(piece.path, [](const Hop* hop) { return hop->label == "_buffers"; });
  }

  // State starts as zeros or as a copy of the gradient, and outlasts the pass that follows.
  [[nodiscard]] bool is_state(const Piece& piece) const {
    return piece.last_born < pass_ended_ ||
           is_under(evidence_, piece.stack, {"_init_group", "::zeros", "::full_like", "::clone"});
  }

  // Otherwise it was loaded, or made from nothing. On a GPU there are no native frames to tell.
  [[nodiscard]] bool is_computed(const Piece& piece) const {
    return piece.kind == BlockKind::kDeviceTensor
               ? !is_under(evidence_, piece.stack, {"load"})
               : is_under(evidence_, piece.stack, {"torch::autograd::VariableType::"});
  }

  // Such as "torch::autograd::generated::AddmmBackward0::apply". Empty on a GPU.
  [[nodiscard]] std::string_view node_of(const Piece& piece) const {
    for (const Frame* frame : evidence_.frames_of(piece.stack)) {
      if (frame->function.starts_with("torch::autograd::generated::")) return frame->function;
    }
    return {};
  }

  // A lone block is no gradient while its node still runs, or if it may be one of an activation.
  [[nodiscard]] bool is_in_flight(const Tensor& tensor) const {
    const Piece& piece = *tensor.piece;
    if (tensor.node.empty() || piece.size == 0 || piece.first_born != piece.last_born) return false;
    bool has_node_ended = false;
    bool is_like_activation = false;
    for (const auto& [other, activity, by_path, node] : tensors_) {
      has_node_ended |=
          other->size > 0 && other->last_born > piece.last_born && node != tensor.node;
      is_like_activation |= activity == Activity::kForward && other->size == piece.size;
    }
    return !has_node_ended || (is_like_activation && tensor.by_path != Role::kGradients);
  }

  const Evidence& evidence_;
  std::vector<Tensor> tensors_;
  Seconds pass_began_ = std::numeric_limits<Seconds>::max();
  Seconds pass_ended_ = 0;
};

// Only a storage owns a tensor's data. A large block is easily hit by any other word.
bool is_behind_stale_pointer(const Piece& piece) {
  return !piece.path.empty() && piece.path.back()->link == Link::kNative && !is_in_graph(piece) &&
         !mentions(*piece.path.back(), "StorageImpl");
}

}  // namespace

bool is_graph_node(const Hop& hop) {
  if (hop.link != Link::kNative)
    return is_a(hop, "torch._C._FunctionBase") || mentions(hop, "BackwardCFunction");
  return mentions(hop, "torch::autograd::generated::") ||
         mentions(hop, "torch::autograd::PyNode") || mentions(hop, "torch::autograd::CppNode") ||
         mentions(hop, "torch::autograd::CopySlices");
}

bool is_in_graph(const Piece& piece) {
  return std::ranges::any_of(piece.path, [](const Hop* hop) { return is_graph_node(*hop); });
}

Activity activity_of(const Evidence& evidence, StackId stack) {
  for (const Frame* frame : evidence.frames_of(stack)) {
    if (const Activity activity = activity_in(*frame); activity != Activity::kUnknown)
      return activity;
  }
  return Activity::kUnknown;
}

bool is_tensor(const Evidence& evidence, const BlockGroup& group) {
  return group.kind == BlockKind::kDeviceTensor ||
         is_under(evidence, group.stack, {"c10::alloc_cpu", "c10::DefaultCPUAllocator"});
}

void assign_pytorch_roles(const Evidence& evidence, std::vector<Piece>& pieces) {
  std::map<ProcessId, Tensors> by_process;
  for (Piece& piece : pieces) {
    if (is_tensor(evidence, piece) && is_behind_stale_pointer(piece)) {
      piece.holder.clear();
      piece.path.clear();
    }
    if (is_tensor(evidence, piece) || role_by_path(piece) == Role::kParameters)
      by_process.try_emplace(piece.process, evidence).first->second.add(piece);
  }
  Gradients gradients;
  for (auto& [process, tensors] : by_process) tensors.assign(gradients);
  std::move(gradients).add_to(pieces);
}

}  // namespace memwhy
