// Polars.
#include "analyze/frameworks/known.h"

namespace memwhy {
namespace {

bool is_table(const Hop& hop) {
  return is_a(hop, "polars.dataframe.frame.DataFrame") || is_a(hop, "polars.series.series.Series");
}

class Polars final : public Framework {
 public:
  [[nodiscard]] bool is_value(const Hop& object) const override { return is_table(object); }

  [[nodiscard]] std::optional<std::string> how_to_copy_views(const Leak& leak) const override {
    if (leak.holder->share_through(is_table) == 0) return std::nullopt;
    return "Copy the rows that you keep, with pl.DataFrame(rows.to_dict(as_series=False)). head(), "
           "slice() and clone() share their buffers.";
  }
};

}  // namespace

const Framework& polars_framework() {
  static const Polars instance;
  return instance;
}

}  // namespace memwhy
