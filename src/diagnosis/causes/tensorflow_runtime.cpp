#include "diagnosis/causes/rule.h"

namespace memwhy {
namespace {

bool is_runtime(const Step& step) {
  return mentions(step, "tensorflow::ThreadPoolDevice") ||
         mentions(step, "tensorflow::EagerContext");
}

// Every tensor points at its device, and that at every resource. So such a path names no holder.
std::optional<Explanation> explain(const Fault& fault) {
  if (!fault.holder || fault.holder->object().length) return std::nullopt;
  Explanation explanation;
  if (fault.holder->share_through(is_data_pipeline) >= kMost) {
    explanation = {"cache", "in a tf.data pipeline",
                   "It keeps elements that have passed: cache() all of them, and shuffle() as many "
                   "as its buffer takes.",
                   "Give cache() a file name, or put it before the steps that enlarge the data. "
                   "Give shuffle() a smaller buffer."};
  } else if (fault.holder->share_through(is_runtime) >= kMost) {
    explanation = {
        "unknown", "in TensorFlow's runtime",
        "TensorFlow keeps these blocks, and memwhy cannot tell for which of your objects.",
        "Look for variables, tables or datasets that the loop makes anew, and make each once."};
  } else {
    return std::nullopt;
  }
  explanation.blames_holder = false;
  return explanation;
}

const Rule kRule(Rule::Rank::kContainer, explain);

}  // namespace
}  // namespace memwhy
