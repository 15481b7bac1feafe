// TensorFlow, and Keras on it.
#include "analyze/causes/rule.h"
#include "analyze/frameworks/known.h"
#include "analyze/peak/pieces.h"

namespace memwhy {
namespace {

bool is_gradient_tape(const Hop& hop) {
  return is_a(hop, "tensorflow.python.eager.backprop.GradientTape");
}

bool is_data_pipeline(const Hop& hop) { return mentions(hop, "tensorflow::data::"); }

bool is_runtime(const Hop& hop) {
  return mentions(hop, "tensorflow::ThreadPoolDevice") || mentions(hop, "tensorflow::EagerContext");
}

// A block of the pool belongs to one of TensorFlow's objects. Any other word hits it by chance.
bool is_behind_stale_pointer(const Piece& piece) {
  const auto is_tape = [](const Hop* hop) { return is_gradient_tape(*hop); };
  return !piece.path.empty() && piece.path.back()->link == Link::kNative &&
         piece.path.back()->type.empty() && std::ranges::none_of(piece.path, is_tape);
}

class TensorFlow final : public Framework {
 public:
  [[nodiscard]] bool generated(std::string_view file) const override {
    return has_any(file, {"/__autograph_generated_file"});
  }

  [[nodiscard]] bool is_value(const Hop& object) const override { return is_gradient_tape(object); }

  [[nodiscard]] bool accumulates(const Holder& holder) const override {
    return is_gradient_tape(holder.object()) || holder.share_through(is_data_pipeline) > 0;
  }

  // No one object holds a region of the pool, or what is reached through the runtime.
  void assign_roles(const History& history, std::vector<Piece>& pieces) const override {
    const auto is_shared = [](const Hop* hop) {
      return is_runtime(*hop) || is_a(*hop, "tensorflow.python.eager.context.Context");
    };
    for (Piece& piece : pieces) {
      if (std::ranges::any_of(piece.path, is_shared) ||
          ((!piece.is_in_divided_pool || is_behind_stale_pointer(piece)) &&
           is_under(history.evidence, piece.stack, {kEnlargesTensorFlowsPool})))
        piece.holder.clear();
    }
  }
};

std::optional<Explanation> on_a_tape(const Leak& leak, Conditions& conditions) {
  if (!is_mostly_through(leak, conditions, "share behind a GradientTape", is_gradient_tape))
    return std::nullopt;
  return Explanation{cause::kAutogradGraph, Variant("gradient-tape"), "on a GradientTape",
                     "A tape keeps the tensors of the operations that it has recorded.",
                     "Open a new tape inside each step, and do not keep it afterwards."};
}

// Every tensor points at its device, and that at every resource. So a path from one object into
// the runtime names no holder.
bool leads_into(const Leak& leak, Conditions& conditions, std::string_view what,
                bool (*matches)(const Hop&)) {
  return is_mostly_through(leak, conditions, what, matches) &&
         conditions.holds("the holder is not a container", !leak.holder->object().length);
}

std::optional<Explanation> in_a_pipeline(const Leak& leak, Conditions& conditions) {
  if (!leads_into(leak, conditions, "share behind tf.data", is_data_pipeline)) return std::nullopt;
  return Explanation{
      cause::kCache,
      Variant("tensorflow-data"),
      "in a tf.data pipeline",
      "It keeps elements that have passed: cache() all of them, and shuffle() as many "
      "as its buffer takes.",
      "Give cache() a file name, or put it before the steps that enlarge the data. "
      "Give shuffle() a smaller buffer.",
      false};
}

std::optional<Explanation> in_the_runtime(const Leak& leak, Conditions& conditions) {
  if (!leads_into(leak, conditions, "share behind TensorFlow's runtime", is_runtime))
    return std::nullopt;
  return Explanation{
      cause::kUnknown,
      Variant("tensorflow-runtime"),
      "in TensorFlow's runtime",
      "TensorFlow keeps these blocks, and memwhy cannot tell for which of your objects.",
      "Look for variables, tables or datasets that the loop makes anew, and make each once.",
      false};
}

const Rule kTapeRule(300, "gradient-tape", on_a_tape);
const Rule kPipelineRule(700, "tensorflow-data", in_a_pipeline);
const Rule kRuntimeRule(720, "tensorflow-runtime", in_the_runtime);

}  // namespace

const Framework& tensorflow_framework() {
  static const TensorFlow instance;
  return instance;
}

}  // namespace memwhy
