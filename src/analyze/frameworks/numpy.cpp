// NumPy.
#include "analyze/frameworks/known.h"

namespace memwhy {
namespace {

class Numpy final : public Framework {
 public:
  [[nodiscard]] bool is_value(const Step& object) const override {
    return is_a(object, "numpy.ndarray");
  }

  [[nodiscard]] std::optional<std::string> how_to_copy_views(const Fault& fault) const override {
    if (fault.is_on_device() || !is_mostly_in(fault, "numpy.ndarray")) return std::nullopt;
    return copy_into_one("array", ".copy()");
  }
};

}  // namespace

const Framework& numpy_framework() {
  static const Numpy instance;
  return instance;
}

}  // namespace memwhy
