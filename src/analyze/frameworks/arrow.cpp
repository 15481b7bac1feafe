// Apache Arrow.
#include "analyze/frameworks/known.h"

namespace memwhy {
namespace {

class Arrow final : public Framework {
 public:
  [[nodiscard]] std::optional<std::string> how_to_copy_views(const Leak& leak) const override {
    const auto is_its = [](const Hop& hop) { return hop.type.starts_with("pyarrow.lib."); };
    if (leak.holder->share_through(is_its) == 0) return std::nullopt;
    return "Copy the rows that you keep with take(), which slice() and [a:b] do not.";
  }
};

}  // namespace

const Framework& arrow_framework() {
  static const Arrow instance;
  return instance;
}

}  // namespace memwhy
