// IPython, and so Jupyter.
#include <algorithm>

#include "analyze/causes/rule.h"
#include "analyze/frameworks/known.h"

namespace memwhy {
namespace {

constexpr char kHistory[] = "Out";

class IPython final : public Framework {
 public:
  // `_7` is Out[7], and `_`, `__` and `___` are the last three.
  [[nodiscard]] std::optional<std::string> family_of(std::string_view variable) const override {
    const bool is_output = variable.starts_with('_') &&
                           variable.find_first_not_of("_0123456789") == std::string_view::npos;
    return is_output ? std::optional(kHistory) : std::nullopt;
  }
};

std::optional<Explanation> explain(const Leak& leak, Conditions& conditions) {
  const auto is_in_cell = [](const Frame& frame) { return frame.cell.has_value(); };
  if (!conditions.holds(
          "the holder is a notebook's output history",
          leak.holder && leak.holder->text == kHistory && leak.share_under(is_in_cell) >= kMost))
    return std::nullopt;
  return Explanation{
      cause::kCache, Variant("notebook-outputs"), "in the notebook's output history",
      "IPython keeps the value of each cell's last line, as Out[N] and _N.",
      "End such a cell with print() or .head(). `%reset -f out` frees what is there."};
}

const Rule kRule(460, "notebook-outputs", explain);

}  // namespace

const Framework& ipython_framework() {
  static const IPython instance;
  return instance;
}

}  // namespace memwhy
