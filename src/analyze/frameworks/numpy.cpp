// NumPy.
#include "analyze/frameworks/known.h"
#include "analyze/peak/pieces.h"

namespace memwhy {
namespace {

class Numpy final : public Framework {
 public:
  [[nodiscard]] bool is_value(const Hop& object) const override {
    return is_a(object, "numpy.ndarray");
  }

  [[nodiscard]] bool hides_cycles(const Hop& object) const override { return is_value(object); }

  [[nodiscard]] std::optional<std::string> how_to_copy_views(const Leak& leak) const override {
    if (leak.is_on_device() || !is_mostly_in(leak, "numpy.ndarray")) return std::nullopt;
    return copy_into_one("array", ".copy()");
  }

  [[nodiscard]] bool makes_values(const Package& package) const override {
    return package.name == "numpy";
  }

  // Only an array owns what NumPy allocates, so a path without one has followed a stale pointer.
  void assign_roles(const History& history, std::vector<Piece>& pieces) const override {
    const auto allocates = [](const Frame* frame) {
      return frame->function.starts_with("PyDataMem_");
    };
    for (Piece& piece : pieces) {
      if (std::ranges::none_of(piece.path, [&](const Hop* hop) { return is_value(*hop); }) &&
          std::ranges::any_of(history.evidence.frames_of(piece.stack), allocates))
        piece.holder.clear();
    }
  }
};

}  // namespace

const Framework& numpy_framework() {
  static const Numpy instance;
  return instance;
}

}  // namespace memwhy
