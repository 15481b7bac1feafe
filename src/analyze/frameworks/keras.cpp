// Keras, on TensorFlow or PyTorch. A tensor's role follows from the code that made it.
#include <fmt/format.h>

#include <map>

#include "analyze/frameworks/known.h"
#include "analyze/peak/advice.h"

namespace memwhy {
namespace {

using Frames = std::vector<const Frame*>;

bool is_under(const Frames& frames, std::string_view file, std::string_view function) {
  return std::ranges::any_of(frames, [&](const Frame* frame) {
    return has_any(frame->file, {file}) && has_any(frame->function, {function});
  });
}

// A region of the pool serves every role in turn, whichever tensor happened to enlarge it.
bool is_tensorflow_tensor(const Frames& frames) {
  return is_under(frames, "", "tensorflow::Tensor::Tensor") &&
         !is_under(frames, "", "::BFCAllocator::Extend") &&
         !is_under(frames, "", "tensorflow::data::");
}

std::optional<Role> role_of_variable(const Frames& frames) {
  if (is_under(frames, "/keras/src/optimizers/", "add_variable")) return Role::kOptimizerState;
  if (is_under(frames, "/keras/src/layers/", "add_weight")) return Role::kParameters;
  return std::nullopt;
}

// A traced step runs on TensorFlow's threads, where only a kernel's name tells its two passes
// apart.
std::optional<Role> role_in_step(const Frames& frames) {
  if (is_under(frames, "/keras/src/optimizers/", "") ||
      is_under(frames, "/eager/backprop.py", "gradient") || is_under(frames, "", "Backprop") ||
      is_under(frames, "", "GradOp"))
    return Role::kTemporaries;
  if (is_under(frames, "/keras/src/layers/layer.py", "__call__") ||
      is_under(frames, "/polymorphic_function/", "call_flat"))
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

// Each parameter has one gradient, of its own size.
void split_off_gradients(std::span<Piece* const> made_in_step,
                         std::map<std::pair<ProcessId, Bytes>, Bytes> parameters,
                         std::vector<Piece>& more) {
  for (Piece* piece : made_in_step) {
    Bytes& lacking = parameters[{piece->process, piece->size}];
    if (piece->size == 0 || lacking == 0) continue;
    Piece& gradients = more.emplace_back(*piece);
    gradients.role = Role::kGradients;
    gradients.bytes = std::min(lacking, piece->bytes);
    lacking -= gradients.bytes;
    piece->bytes -= gradients.bytes;
    piece->role = Role::kTemporaries;
  }
}

class Keras final : public Framework {
 public:
  void assign_roles(const History& history, std::vector<Piece>& pieces) const override {
    std::map<std::pair<ProcessId, Bytes>, Bytes> parameters;  // Their bytes, by their size.
    std::vector<Piece*> made_in_step;
    for (Piece& piece : pieces) {
      const Frames frames = history.evidence.frames_of(piece.stack);
      const bool is_tensorflows = is_tensorflow_tensor(frames);
      if (!is_tensorflows && piece.role == Role::kOther) continue;
      if (const auto role = role_of_variable(frames)) {
        piece.role = *role;
        if (role == Role::kParameters) parameters[{piece.process, piece.size}] += piece.bytes;
      } else if (const auto passing = role_in_step(frames); passing && is_tensorflows) {
        piece.role = *passing;
        made_in_step.push_back(&piece);
      }
    }
    // With no model, a traced function is no forward pass.
    if (parameters.empty()) {
      for (Piece* piece : made_in_step) piece->role = Role::kOther;
    }
    for (Piece& piece : pieces) {
      if (has_false_holder(piece)) piece.holder.clear();
    }
    std::vector<Piece> more;
    split_off_gradients(made_in_step, std::move(parameters), more);
    std::ranges::move(more, std::back_inserter(pieces));
    std::erase_if(pieces, [](const Piece& piece) { return piece.bytes == 0; });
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
