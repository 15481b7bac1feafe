// pandas.
#include "analyze/frameworks/known.h"

namespace memwhy {
namespace {

class Pandas final : public Framework {
 public:
  [[nodiscard]] bool is_value(const Hop& object) const override {
    return is_a(object, "pandas.core.generic.NDFrame") || mentions(object, "pandas.DataFrame") ||
           mentions(object, "pandas.Series");
  }
};

}  // namespace

const Framework& pandas_framework() {
  static const Pandas instance;
  return instance;
}

}  // namespace memwhy
