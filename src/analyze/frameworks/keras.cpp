// Keras, on TensorFlow or PyTorch. A tensor's role follows from the code that made it.
#include <fmt/format.h>

#include "analyze/frameworks/known.h"
#include "analyze/peak/advice.h"
#include "analyze/peak/gradients.h"

namespace memwhy {
namespace {

using Frames = std::vector<const Frame*>;

bool has_frame(const Frames& frames, std::string_view file, std::string_view function) {
  return std::ranges::any_of(frames, [&](const Frame* frame) {
    return has_any(frame->file, {file}) && has_any(frame->function, {function});
  });
}

// A region of the pool serves every role in turn, whichever tensor happened to enlarge it.
bool is_tensorflow_tensor(const Evidence& evidence, StackId stack) {
  return is_under(evidence, stack, {"tensorflow::Tensor::Tensor"}) &&
         !is_under(evidence, stack, {kEnlargesTensorFlowsPool, "tensorflow::data::"});
}

std::optional<Role> role_of_variable(const Frames& frames) {
  if (has_frame(frames, "/keras/src/optimizers/", "add_variable")) return Role::kOptimizerState;
  if (has_frame(frames, "/keras/src/layers/", "add_weight")) return Role::kParameters;
  return std::nullopt;
}

// A traced step runs on TensorFlow's threads, where only a kernel's name tells its two passes
// apart.
std::optional<Role> role_in_step(const Frames& frames) {
  if (has_frame(frames, "/keras/src/optimizers/", "") ||
      has_frame(frames, "/eager/backprop.py", "gradient") || has_frame(frames, "", "Backprop") ||
      has_frame(frames, "", "GradOp"))
    return Role::kTemporaries;
  if (has_frame(frames, "/keras/src/layers/layer.py", "__call__") ||
      has_frame(frames, "/polymorphic_function/", "call_flat"))
    return Role::kActivations;
  return std::nullopt;
}

// Stale pointers lead from a variable's handle to other tensors than its own.
bool has_false_holder(const Piece& piece) {
  const auto passes = [&](std::string_view type) {
    return std::ranges::any_of(piece.path, [&](const Hop* hop) { return mentions(*hop, type); });
  };
  return passes("keras.src.backend.Variable") &&
         piece.role != (passes("Optimizer") ? Role::kOptimizerState : Role::kParameters);
}

class Keras final : public Framework {
 public:
  void assign_roles(const History& history, std::vector<Piece>& pieces) const override {
    Gradients gradients;
    std::vector<Piece*> made_in_step;
    for (Piece& piece : pieces) {
      const Frames frames = history.evidence.frames_of(piece.stack);
      const bool is_tensorflows = is_tensorflow_tensor(history.evidence, piece.stack);
      if (!is_tensorflows && piece.role == Role::kOther) continue;
      if (const auto role = role_of_variable(frames)) {
        piece.role = *role;
        if (role == Role::kParameters) gradients.expect_for(piece);
      } else if (const auto passing = role_in_step(frames); passing && is_tensorflows) {
        piece.role = *passing;
        made_in_step.push_back(&piece);
      }
    }
    // With no model, a traced function is no forward pass.
    if (!gradients.are_expected()) {
      for (Piece* piece : made_in_step) piece->role = Role::kOther;
    }
    for (Piece& piece : pieces) {
      if (has_false_holder(piece)) piece.holder.clear();
    }
    for (Piece* piece : made_in_step) {
      if (piece->size > 0 && gradients.split_from(*piece)) piece->role = Role::kTemporaries;
    }
    std::move(gradients).add_to(pieces);
  }

  [[nodiscard]] std::vector<Remedy> remedies(const PeakFacts& facts) const override {
    const bool has_model = std::ranges::any_of(facts.pieces, [&](const Piece& piece) {
      return piece.role == Role::kParameters &&
             role_of_variable(facts.history.evidence.frames_of(piece.stack));
    });
    if (!has_model) return {};
    const ByRole<Bytes>& roles = facts.peak.roles;
    const auto saving = [&](std::string_view kind, std::string_view text, Bytes bytes) {
      return Remedy{kind, fmt::format("{}, which saves about {}.", text, size_text(bytes)),
                    facts.peak.bytes - bytes};
    };
    return {saving("batch", "Activations grow with the batch. Halve batch_size",
                   roles.of(Role::kActivations) / 2),
            saving("optimizer", "Use an optimizer with less state, such as keras.optimizers.SGD",
                   roles.of(Role::kOptimizerState))};
  }
};

}  // namespace

const Framework& keras_framework() {
  static const Keras instance;
  return instance;
}

}  // namespace memwhy
