// NumPy.
#include "analyze/frameworks/known.h"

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
};

}  // namespace

const Framework& numpy_framework() {
  static const Numpy instance;
  return instance;
}

}  // namespace memwhy
